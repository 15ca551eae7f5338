package main

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
)

// settingsChange is what `hook install` or `hook uninstall` does to one file.
type settingsChange struct {
	Runtime string          `json:"runtime"`
	File    string          `json:"file"`
	Changed bool            `json:"changed"`
	Removed []settings.Hook `json:"removed"`
	Added   []settings.Hook `json:"added"`

	change *settings.Change
	next   string
}

// plan reads every file before any is changed.
func (f *settingsFlags) plan(chosen []agent, wanted func(agent) []settings.Hook) (changes []settingsChange, err error) {
	for _, g := range chosen {
		path, err := f.path(g)
		if err != nil {
			return nil, err
		}
		change, err := settings.Plan(path, wanted(g))
		if err != nil {
			return nil, err
		}
		removed, added := change.Diff()
		changes = append(changes, settingsChange{g.name, change.Path, change.Needed() && !f.dryRun, removed, added, change, g.next})
	}
	return changes, nil
}

func (a *app) changeSettings(changes []settingsChange, dryRun bool) error {
	for _, c := range changes {
		if c.Changed {
			if err := c.change.Apply(); err != nil {
				return err
			}
		}
	}
	return a.print(map[string]any{"items": changes}, func() {
		for _, c := range changes {
			switch {
			case !c.change.Needed():
				a.out.Line("%s needs no change.", c.File)
				continue
			case dryRun:
				a.out.Heading("Would change %s:", c.File)
			default:
				a.out.Heading("Changed %s:", c.File)
			}
			for _, hook := range c.Removed {
				a.out.Line("  - %-18s  %s", hook.Event, hook.Command)
			}
			for _, hook := range c.Added {
				a.out.Line("  + %-18s  %s", hook.Event, hook.Command)
			}
			if c.Changed && len(c.Added) > 0 {
				a.out.Line("%s", c.next)
			}
		}
	})
}
