package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/formats"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

type auditFlags struct {
	declare, rules, baseline string
	failOn                   threshold
	low                      bool
}

func (a *app) auditCommand() *cobra.Command {
	var flags auditFlags
	cmd := &cobra.Command{
		Use: "audit [FILE...]", GroupID: groupAudit, Args: arguments(0, many),
		Short: "Report what agents did, from their transcripts or from files, and keep nothing",
		Long: `Passes files through a temporary ledger, and reports what their runs did that they should not have.
It reads the transcripts of coding agents or folders of them, event files, and Huoban Run documents; - is standard input.
With no file it reads the transcripts of every agent on this machine.
The exit status is 1 if there is a finding at or above --fail-on, and with --baseline only if that finding is new.
` + findingFormatsHelp,
		Annotations: findingFormats,
		Example: `  hbledger audit
  hbledger audit ~/.claude/projects
  hbledger audit run.yaml --rules rules.yaml --fail-on high -o json
  hbledger audit runs/ --baseline accepted.jsonl -o sarif`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.audit(cmd.Context(), args, flags) },
	}
	declareFlag(cmd, &flags.declare)
	cmd.Flags().StringVar(&flags.rules, "rules", "", "a `file` of the operator's rules to judge by")
	flags.failOn = threshold(projections.Medium)
	cmd.Flags().Var(&flags.failOn, "fail-on", "the least `severity` that fails: low, medium, high, critical, or never")
	cmd.Flags().StringVar(&flags.baseline, "baseline", "", "the output of an earlier audit, as a `file` of json, jsonl, sarif or ocsf: its findings do not fail")
	lowFlag(cmd, &flags.low)
	return cmd
}

func (a *app) audit(ctx context.Context, paths []string, flags auditFlags) (err error) {
	var rules record.Rules
	if flags.rules != "" {
		if rules, err = a.readRules(flags.rules); err != nil {
			return err
		}
	}
	baseline, err := readBaseline(flags.baseline)
	if err != nil {
		return err
	}
	in, err := a.openInput(ctx, paths, flags.declare)
	if err != nil {
		return err
	}
	return a.temporary(ctx, func(s session) error {
		worst, rejected, err := a.judge(ctx, s, in, rules)
		if err != nil {
			return err
		}
		var compared formats.Comparison
		if baseline != nil {
			if compared, err = s.compare(ctx, a.describing(url.Values{}), baseline); err != nil {
				return err
			}
			worst, rejected = compared.Worst(), rejected-compared.Rejected
		}
		// A rejected event that names no run raises no finding, and must not pass for a clean audit.
		if rejected > 0 {
			worst = projections.Worse(worst, projections.High)
		}
		switch low := flags.low || flags.failOn.reachedBy(projections.Low); {
		case a.wantsFindings():
			err = a.printFindings(s.findings(ctx, a.describing(url.Values{}), baseline, onlyFile(paths)))
		case !a.wantsText():
			err = a.relay(ctx, s.Client, client.Path(url.Values{"view": {apiv1.ViewFull}}, "runs"))
		case baseline != nil:
			a.status.Done()
			compared.Print(a.out, low)
		default:
			err = a.printAudit(ctx, s, low, len(paths) == 0)
		}
		if baseline != nil && !a.wantsText() {
			a.status.Note("%s", compared)
		}
		if err == nil && flags.failOn.reachedBy(worst) {
			err = errCheckFailed
		}
		return err
	})
}

// onlyFile returns the path if there is just one, and it is a file's.
func onlyFile(paths []string) string {
	if len(paths) != 1 {
		return ""
	} else if info, err := os.Stat(paths[0]); err == nil && info.Mode().IsRegular() {
		return paths[0]
	}
	return ""
}

// judge ingests the input under the rules, and returns the worst severity and how many events were rejected.
func (a *app) judge(ctx context.Context, s session, in *input.Input, rules record.Rules) (worst projections.Severity, rejected int, err error) {
	if rules.Objects != nil {
		if err := s.Call(ctx, http.MethodPut, client.Path(nil, "rules"), rules, new(apiv1.RulesInForce)); err != nil {
			return "", 0, err
		}
	}
	result, err := a.ingest(ctx, s, in)
	if err != nil {
		return "", 0, err
	}
	if err := s.service.Acts.LapseUndecided(ctx); err != nil {
		return "", 0, err
	}
	var first apiv1.List[projections.Summary]
	if err := s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewSummary}, "limit": {"1"}}, "runs"), &first); err != nil {
		return "", 0, err
	}
	if len(first.Items) > 0 {
		worst = first.Items[0].Severity
	} else if result.Rejected == 0 {
		return "", 0, errors.New("the files hold no run")
	}
	return worst, result.Rejected, nil
}

func lowFlag(cmd *cobra.Command, low *bool) {
	cmd.Flags().BoolVar(low, "low", false, "list low findings, and do not only count them")
}

// printAudit writes the report on all runs of a ledger.
func (a *app) printAudit(ctx context.Context, s session, low, allAgents bool) error {
	audit := report.Audit{AllAgents: allAgents}
	for run, err := range client.Items[projections.Document](ctx, s.Client, client.Path(url.Values{"view": {apiv1.ViewRun}}, "runs"), nil, nil) {
		if err != nil {
			return err
		}
		rows, err := s.rows(ctx, &run, low)
		if err != nil {
			return err
		}
		audit.Add(&run, rows)
	}
	a.status.Done()
	audit.Print(a.out)
	return nil
}

// rows fetches the calls behind a run's findings.
func (s session) rows(ctx context.Context, run *projections.Document, low bool) (report.Rows, error) {
	calls, err := s.Flagged(ctx, run, low)
	return report.NewRows(run, calls, low), err
}

// readBaseline returns nil if there is no path.
func readBaseline(path string) (*formats.Baseline, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w; `hbledger audit FILE... -o jsonl` writes one", err)
	}
	defer file.Close()
	baseline, err := formats.ReadBaseline(file)
	if err != nil {
		return nil, fmt.Errorf("--baseline %s: %w", path, err)
	}
	return baseline, nil
}

func (s session) compare(ctx context.Context, query url.Values, baseline *formats.Baseline) (formats.Comparison, error) {
	var runs apiv1.List[projections.Summary]
	if err := s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewSummary}}, "runs"), &runs); err != nil {
		return formats.Comparison{}, err
	}
	audited := map[string]bool{}
	for _, run := range runs.Items {
		audited[run.Name] = true
	}
	baseline.Audited(audited)
	return formats.Compare(s.findings(ctx, query, baseline, ""))
}
