package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

type objectFile struct {
	name    string
	objects []huoban.Object
}

func (f objectFile) hasRun() bool {
	return slices.ContainsFunc(f.objects, func(o huoban.Object) bool { return o.Kind == huoban.KindRun })
}

type documentEvent struct {
	events.Event
	file string
}

// runDocuments returns the events of the Run documents in files. The objects of a file without a Run stand beside
// every Run.
func runDocuments(files []objectFile) (all []documentEvent, err error) {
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
			all = append(all, documentEvent{event, f.name})
		}
	}
	return all, nil
}

// documentItems yields the events of the Run documents. One that hbledger printed bears a full name, which stays as it
// is if it is the sender's. Such a document is left out where its run is, since it would add each effect a second time.
func (in *Input) documentItems(yield func(Item, error) bool) {
	leftOut := false
	for _, e := range in.documents {
		var err error
		subject, isOwn := strings.CutPrefix(e.Subject, in.Runtime.Run(""))
		if isOwn = isOwn && subject != ""; isOwn {
			e.Subject = subject
		}
		if e.Seq == 1 {
			if leftOut = false; isOwn && in.HasOriginal != nil {
				leftOut, err = in.HasOriginal(e.Subject, e.Source)
			}
			if leftOut {
				in.note("%s: the ledger has the run %s itself, so this account of it is left out.", e.file, in.Runtime.Run(subject))
			}
		}
		if leftOut {
			continue
		}
		item := Item{File: e.file}
		if err == nil {
			item.Unmasked, err = e.MarshalJSON()
			item.Bytes = redact.Event(item.Unmasked)
		}
		if !yield(item, err) {
			return
		}
	}
}
