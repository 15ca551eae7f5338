package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/install"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/sender"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// recentSessions is how far back `hook status` looks for sessions that the ledger lacks.
const recentSessions = 7 * 24 * time.Hour

// hookStatus is what `hook status` finds for one agent.
type hookStatus struct {
	install.Status
	// Waiting counts the entries in the spool, and Missing lists the recent sessions of which the ledger lacks calls.
	Waiting int              `json:"waiting"`
	Missing []ingest.Missing `json:"missing"`
}

func (a *app) hookStatusCommand() *cobra.Command {
	var target install.Target
	cmd := &cobra.Command{
		Use: "status [AGENT...]", Args: arguments(0, len(agentWords)),
		Short: "Check that the hooks run, and that the ledger has the recent sessions",
		Long: `Reads the settings of the named agents, or of those on this machine, for the user, the working directory and the
organization. It then compares their transcripts of the last seven days with the hooks' ledger, or the one in the flags.
The exit status is 1 if something keeps the hooks from recording, or the ledger lacks calls.`,
		Example: `  hbledger hook status
  hbledger hook status codex -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			target.Agents = args
			installed, err := install.Check(target)
			if err != nil {
				return err
			}
			var items []hookStatus
			for _, status := range installed {
				items = append(items, a.checkLedger(cmd.Context(), status))
			}
			if err := a.print(map[string]any{"items": items}, func() { a.printHookStatus(items) }); err != nil {
				return err
			} else if slices.ContainsFunc(items, func(s hookStatus) bool { return len(s.Problems)+len(s.Missing) > 0 }) {
				return errCheckFailed
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&target.File, "settings", "", "read this `file`, of the one agent that is named")
	return cmd
}

// checkLedger adds to an agent's status what its ledger lacks.
func (a *app) checkLedger(ctx context.Context, installed install.Status) hookStatus {
	status, hooks := hookStatus{Status: installed}, *a
	if a.data == "" && a.server == "" {
		hooks.data, hooks.server, hooks.ca = status.Data, status.Server, cmp.Or(a.ca, status.CA)
		hooks.tokenFile = cmp.Or(a.tokenFile, status.TokenFile)
	}
	err := hooks.connect(ctx, reads, func(s session) (err error) {
		if err = sender.Check(ctx, s.Client); err == nil {
			status.Missing, err = ingest.FindMissing(ctx, s.Client, status.Agent, time.Now().Add(-recentSessions))
		}
		return err
	})
	if comesWithHooks := len(status.Files) == 0 && errors.Is(err, datadir.ErrNoLedger); err != nil && !comesWithHooks {
		status.Problems = append(status.Problems, fmt.Sprintf("The ledger cannot be checked: %v.", err))
	}
	if spool, err := hooks.spool(); err == nil {
		status.Waiting = spool.Len()
	}
	return status
}

func (a *app) printHookStatus(items []hookStatus) {
	const listed = 10
	for _, s := range items {
		does := "record"
		if s.Enforcing {
			does = "record and enforce"
		}
		if s.Wait != "" && s.Wait != "0s" {
			does += ", and wait " + s.Wait + " for an approver"
		}
		switch {
		case len(s.Files) == 0:
			a.out.Heading("%s: no hooks", s.Agent.Title)
		case len(s.Problems) > 0:
			a.out.Heading("%s: the hooks in %s have %s", s.Agent.Title, strings.Join(s.Files, " and "), report.Count(len(s.Problems), "problem"))
		default:
			a.out.Heading("%s: the hooks in %s %s", s.Agent.Title, strings.Join(s.Files, " and "), does)
		}
		for _, problem := range s.Problems {
			a.out.Line("  %s", problem)
		}
		if s.Waiting > 0 {
			a.out.Line("  Not yet sent: %s. `hbledger hook flush` sends them.", report.Count(s.Waiting, "hook report"))
		}
		if len(s.Missing) == 0 {
			continue
		}
		a.out.Line("  The ledger lacks calls of %s of the last seven days:", report.Count(len(s.Missing), "session"))
		for _, m := range s.Missing[:min(len(s.Missing), listed)] {
			a.out.Line("    %s  %s  %s", m.Session, report.Count(m.Calls, "call"), m.File)
		}
		if len(s.Missing) > listed {
			a.out.Line("    and %d more", len(s.Missing)-listed)
		}
		a.out.Wrapped(2, "`hbledger ingest --agents` adds them. They may be older than the hooks. %s", s.Agent.Hooks.SkippedBy)
	}
}

// noteSpool says if calls that hooks have reported are missing from what a command has read.
func (a *app) noteSpool() {
	own, err := a.spool()
	if err != nil {
		return
	}
	dir, _ := a.dir()
	spools := []hookspool.Spool{own}
	service, served := dir.Service()
	if a.serverURL() != "" {
		spools = own.ForSameServer()
	} else if users, err := datadir.Default(); served && err == nil { // hooks may reach that service by its address
		spools = append(spools, hookspool.ForServer(users, service.URL, "").ForSameServer()...)
	}
	waiting, underWay := 0, 0
	for _, spool := range spools {
		waiting, underWay = waiting+spool.Len(), underWay+spool.UnderWay()
	}
	if waiting > 0 {
		a.status.Note("Not shown: %s waiting in the spool. See `hbledger hook flush`.", report.Count(waiting, "hook report"))
	}
	if underWay > 0 {
		a.status.Note("Not shown: %s waiting in the spool for an outcome.", report.Count(underWay, "call"))
	}
}
