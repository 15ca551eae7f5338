package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// moreFormats is the annotation in which a command lists, with spaces between, the formats that it adds to -o.
const moreFormats = "formats"

func outputFormats(cmd *cobra.Command) words {
	return append(words{"text", "json", "yaml"}, strings.Fields(cmd.Annotations[moreFormats])...)
}

func (a *app) checkOutput(cmd *cobra.Command) error {
	formats, found := outputFormats(cmd), false
	if a.output, found = formats.find(a.output); found {
		return nil
	}
	err := fmt.Errorf("`%s` has no output format %q; it has %s", cmd.CommandPath(), a.output, strings.Join(formats, ", "))
	if cmd.Flags().Lookup("out") != nil {
		return fmt.Errorf("%w. To name the file to write, use --out", err)
	}
	return err
}

func (a *app) wantsText() bool { return a.output == "text" }

// print writes a result in the format that was asked for. text writes it for a person.
func (a *app) print(result any, text func()) error {
	if a.status.Done(); a.wantsText() {
		text()
		return nil
	}
	data, err := report.Marshal(result)
	if err != nil {
		return err
	}
	return a.printData(data)
}

func (a *app) printData(json io.Reader) error {
	if a.status.Done(); a.output == "yaml" {
		return report.YAML(a.stdout, json)
	}
	return report.JSON(a.stdout, json, true)
}

// relay prints the service's answer as data, however long it is.
func (a *app) relay(ctx context.Context, c *client.Client, path string) error {
	return a.relayCall(ctx, c, http.MethodGet, path, nil)
}

func (a *app) relayCall(ctx context.Context, c *client.Client, method, path string, request any) error {
	body, err := c.Open(ctx, method, path, request)
	if err != nil {
		return err
	}
	defer body.Close()
	return a.printData(body)
}
