package main

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

// completeArguments offers a command's words, the ledger's runs where its usage begins with RUN, and files only if it
// takes them.
func (a *app) completeArguments(cmd *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	operands, _, _ := strings.Cut(strings.TrimPrefix(cmd.Use, cmd.Name()), "-")
	switch places := argumentWords[commandName(cmd)]; {
	case len(args) < len(places) && places[len(args)] != nil:
		return places[len(args)], cobra.ShellCompDirectiveNoFileComp
	case strings.Contains(operands, "FILE") || strings.Contains(operands, "BUNDLE"):
		return nil, cobra.ShellCompDirectiveDefault
	case len(args) == 0 && strings.HasPrefix(strings.TrimLeft(operands, " [("), "RUN"):
		return a.runNames(cmd.Context(), start), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// runNames returns the full names, or else the subjects, that begin with start. A person is waiting, so it looks only
// at the worst runs, and gives up soon and silently.
func (a *app) runNames(ctx context.Context, start string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var page apiv1.List[projections.Summary]
	_ = a.quietly().connect(ctx, reads, func(s session) error {
		return s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewSummary}, "limit": {"1000"}}, "runs"), &page)
	})
	for _, run := range page.Items {
		name := run.Name
		if !strings.HasPrefix(name, start) {
			_, name, _ = strings.Cut(name, "/")
		}
		if strings.HasPrefix(name, start) && isShellWord(name) {
			names = append(names, name)
		}
	}
	return names
}

// isShellWord keeps a sender's text from a shell that would expand it: completion scripts evaluate what they are offered.
func isShellWord(name string) bool {
	return name == report.Inert(name) && !strings.ContainsAny(name, " \t\n\"'`$\\!&|;<>(){}[]*?~#")
}

func completeOutput(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return outputFormats(cmd), cobra.ShellCompDirectiveNoFileComp
}
