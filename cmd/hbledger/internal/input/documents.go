package input

import (
	"fmt"
	"slices"

	"github.com/huoban-ledger/hbledger/internal/huoban"
)

type objectFile struct {
	name    string
	objects []huoban.Object
}

func (f objectFile) hasRun() bool {
	return slices.ContainsFunc(f.objects, func(o huoban.Object) bool { return o.Kind == huoban.KindRun })
}

// runDocuments returns the events of the Run documents in files. The objects of a file without a Run stand beside
// every Run.
func runDocuments(files []objectFile) (items []Item, err error) {
	if len(files) > 0 && !slices.ContainsFunc(files, objectFile.hasRun) {
		return nil, fmt.Errorf("%s holds Huoban objects, but no Run with status.observedSideEffects; if they are rules, use --rules or `hbledger apply -f`", files[0].name)
	}
	var shared []huoban.Object
	for _, f := range files {
		if !f.hasRun() {
			shared = append(shared, f.objects...)
		}
	}
	for _, f := range files {
		if !f.hasRun() {
			continue
		}
		made, err := huoban.RunEvents(slices.Concat(f.objects, shared))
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
