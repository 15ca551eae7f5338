package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/internal/starter"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// readRules reads a rules file, or standard input for "-". That may also be what `rules -o json` printed.
func (a *app) readRules(path string) (rules record.Rules, err error) {
	file, err := a.openFile(path)
	if name, isStarter := starterWords.find(path); isStarter && errors.Is(err, fs.ErrNotExist) {
		return rules, fmt.Errorf("there is no file %s; `hbledger rules %s > %[2]s.yaml` writes the starter set of that name", path, name)
	} else if err != nil {
		return rules, fmt.Errorf("reading the rules: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), huoban.MaxObjectFileBytes+1))
	var printed struct {
		Kind    jsontext.Value `json:"kind"`
		Objects jsontext.Value `json:"objects"`
	}
	if json.Unmarshal(text, &printed) == nil && printed.Kind == nil && printed.Objects != nil {
		text = printed.Objects
	}
	if err == nil {
		rules.Objects, err = projections.ReadRules(bytes.NewReader(text))
	}
	if err != nil {
		return rules, fmt.Errorf("%s: %w", fileName(path), err)
	}
	return rules, nil
}

func (a *app) applyCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use: "apply -f FILE", GroupID: groupOperate, Args: arguments(0, 0),
		Short: "Replace the rules, for runs that begin from now on",
		Long: `Records the operator's rules in the ledger: Policy, Skill, Adapter, Trust and Key objects, in YAML or JSON.
They replace all earlier rules. A run stays judged by those that were in force when it began.`,
		Example: `  hbledger apply -f rules.yaml
  hbledger rules standard | hbledger apply -f -`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rules, err := a.readRules(file)
			if err != nil {
				return err
			}
			return a.connect(cmd.Context(), creates, func(s session) error {
				var applied apiv1.RulesInForce
				if err := s.Call(cmd.Context(), http.MethodPut, client.Path(nil, "rules"), rules, &applied); err != nil {
					return err
				}
				return a.print(applied, func() {
					a.out.Line("Applied %s at position %d, for runs that begin from now on.", report.Count(len(applied.Objects), "object"), applied.Position)
				})
			})
		},
	}
	cmd.Flags().StringVarP(&file, "file", "f", "", "the rules `file`; - is standard input")
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	return cmd
}

func (a *app) rulesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rules [permissive|standard|strict]", GroupID: groupOperate, Args: arguments(0, 1),
		Short: "Print the rules in force, or a starter set",
		Example: `  hbledger rules
  hbledger rules strict > rules.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.connected(reads, a.printRulesInForce)(cmd, args)
			}
			file, err := starter.Rules(args[0])
			if err != nil {
				return err
			}
			if a.output != "json" {
				_, err = a.stdout.Write(file) // with its comments
				return err
			}
			objects, err := projections.ReadRules(bytes.NewReader(file))
			if err != nil {
				return err
			}
			return a.print(record.Rules{Objects: objects}, nil)
		},
	}
}

// printRulesInForce prints, unless JSON is asked for, a file that `apply` takes.
func (a *app) printRulesInForce(ctx context.Context, s session, _ []string) error {
	var rules apiv1.RulesInForce
	if err := s.Get(ctx, client.Path(nil, "rules"), &rules); err != nil {
		return err
	}
	if a.output == "json" {
		return a.print(rules, nil)
	}
	if len(rules.Objects) == 0 {
		a.status.Note("No rules are in force, so Huoban's defaults apply. `hbledger rules standard` prints a set to start from.")
	}
	var documents bytes.Buffer
	for _, object := range rules.Objects {
		documents.Write(object)
	}
	return report.YAML(a.stdout, &documents)
}
