package main

import (
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

func (a *app) witnessCommand() *cobra.Command {
	return family("witness", groupProve, "Have outside witnesses cosign the ledger's heads", &cobra.Command{
		Use: "add URL KEY", Args: arguments(2, 2), Short: "Add a witness, and submit the newest head",
		Long: `Adds a C2SP tlog-witness by its submission URL and its verifier key, or gives one that is there another URL.
Its operator needs what "key show --note" prints. It stays added even if it does not cosign yet.`,
		Example: `  hbledger witness add https://witness.example.com "$(cat witness.vkey)"`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			_, err := a.printWitnesses(ctx, s, http.MethodPost, client.Path(nil, "witnesses"), apiv1.WitnessRequest{URL: args[0], Key: args[1]})
			return err
		}),
	}, &cobra.Command{
		Use: "list", Args: arguments(0, 0), Short: "List the witnesses, and what each cosigned last",
		Example: `  hbledger witness list`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			_, err := a.printWitnesses(ctx, s, http.MethodGet, client.Path(nil, "witnesses"), nil)
			return err
		}),
	}, &cobra.Command{
		Use: "submit", Args: arguments(0, 0), Short: "Submit the newest head to every witness now",
		Long:    `Submits the newest head to every witness, as "serve" does by itself. The exit status is 1 unless all of them cosign it.`,
		Example: `  hbledger witness submit`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			all, err := a.printWitnesses(ctx, s, http.MethodPost, client.Path(nil, "witnesses", "submit"), nil)
			if err == nil && (len(all) == 0 || slices.ContainsFunc(all, func(w apiv1.WitnessStatus) bool { return w.State != apiv1.WitnessCosigning })) {
				err = errCheckFailed
			}
			return err
		}),
	}, &cobra.Command{
		Use: "remove NAME", Args: arguments(1, 1), Short: "Stop submitting heads to a witness",
		Example: `  hbledger witness remove witness.example.com`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error {
			var removed apiv1.WitnessStatus
			if err := s.Call(ctx, http.MethodDelete, client.Path(nil, "witnesses", args[0]), nil, &removed); err != nil {
				return err
			}
			return a.print(removed, func() { a.out.Line("Removed the witness %s. What it cosigned stays valid.", removed.Name) })
		}),
	})
}

// printWitnesses calls a route that answers with the witnesses.
func (a *app) printWitnesses(ctx context.Context, s session, method, route string, request any) ([]apiv1.WitnessStatus, error) {
	var list apiv1.List[apiv1.WitnessStatus]
	if err := s.Call(ctx, method, route, request, &list); err != nil {
		return nil, err
	}
	return list.Items, a.print(list, func() { report.Witnesses(a.out, list.Items) })
}
