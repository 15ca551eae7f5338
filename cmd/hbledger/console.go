package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/api"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/console"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
)

func (a *app) consoleCommand() *cobra.Command {
	return &cobra.Command{
		Use: "console", GroupID: groupAudit, Args: arguments(0, 0),
		Short: "Print a link that signs in to the running service's console once",
		Long: `Prints a link that signs in to the console of the running service, once and within an hour.
It signs in as whoever HBLEDGER_TOKEN names, or else as the operator.`,
		Example: `  hbledger console
  HBLEDGER_TOKEN=hbl_… hbledger console --server https://ledger.example.com`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			var link apiv1.Link
			if err := s.personal().Call(ctx, http.MethodPost, client.Path(nil, "console", "links"), nil, &link); err != nil {
				return err
			}
			return a.print(link, func() {
				a.status.Note("This link signs in once, as %s (%s), until %s:", link.Sender.Name, link.Sender.Role, report.Time(link.ExpiresAt))
				a.out.Line("%s", link.URL)
			})
		}),
	}
}

// publicURLs is a flag for the addresses at which people reach a service.
type publicURLs []*url.URL

func (p *publicURLs) register(cmd *cobra.Command) {
	cmd.Flags().Func("public-url", "a `URL` at which people reach the service, such as a proxy's; may be repeated, and links use the first", func(text string) error {
		u, err := api.ParsePublicURL(text)
		if err == nil {
			*p = append(*p, u)
		}
		return err
	})
}

// console returns the console of a service that listens at the URL own.
func (p publicURLs) console(s *service.Service, own string, logger *slog.Logger) (*console.Console, error) {
	u, err := api.ParsePublicURL(own)
	if err != nil {
		return nil, fmt.Errorf("the address %s: %w", own, err)
	}
	if everywhere := []string{"::", "0.0.0.0"}; slices.Contains(everywhere, u.Hostname()) { // which no browser opens
		u.Host = "127.0.0.1:" + u.Port()
	}
	return console.New(s, logger, append(slices.Clone(p), u)...), nil
}
