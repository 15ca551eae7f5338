package input

import (
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

type objectFile struct {
	name    string
	objects []events.Object
}

func (f objectFile) hasRun() bool {
	return slices.ContainsFunc(f.objects, func(o events.Object) bool { return o.Kind == events.KindRun })
}

// runDocuments returns the events of the Run documents in files. The objects of a file without a Run stand beside
// every Run.
func runDocuments(files []objectFile) (items []Item, err error) {
	if len(files) > 0 && !slices.ContainsFunc(files, objectFile.hasRun) {
		return nil, fmt.Errorf("%s holds Huoban objects, but no Run with status.observedSideEffects; if they are rules, use --rules or `hbledger apply -f`", files[0].name)
	}
	var shared []events.Object
	for _, f := range files {
		if !f.hasRun() {
			shared = append(shared, f.objects...)
		}
	}
	for _, f := range files {
		if !f.hasRun() {
			continue
		}
		made, err := events.RunEvents(slices.Concat(f.objects, shared))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.name, err)
		}
		for _, event := range made {
			raw, err := event.MarshalJSON()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
			items = append(items, Item{Bytes: raw, File: f.name})
		}
	}
	return items, nil
}
