package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

// written is what export and attest say of their file.
type written struct {
	Run   string `json:"run"`
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	// PredicateType is that of an attestation's statement.
	PredicateType string `json:"predicateType,omitempty"`
}

func (a *app) exportCommand() *cobra.Command {
	var out, headFile string
	cmd := &cobra.Command{
		Use: "export RUN --out FILE", GroupID: groupProve, Args: arguments(1, 1),
		Short: "Write a run's evidence bundle, which anyone can check offline",
		Long: `Writes one file with a run's records, its rules, the ledger's keys, proofs and a signed attestation of its findings,
and nothing of other runs. "verify FILE --key" checks it. The exit status is 1 if the ledger contradicts --head.`,
		Example: `  hbledger export docs-42 --out docs-42.evidence
  hbledger export docs-42 --out docs-42.evidence --head auditors.head`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) (err error) {
			var request apiv1.ExportRequest
			if headFile != "" {
				if request.SavedHead, err = readHead(headFile); err != nil {
					return err
				}
			}
			return a.export(ctx, s, args[0], request, out)
		}),
	}
	outFlag(cmd, &out)
	cmd.Flags().StringVar(&headFile, "head", "", "a `file` with the head that the auditor saved, which the bundle is to prove that it extends")
	return cmd
}

func (a *app) export(ctx context.Context, s session, name string, request apiv1.ExportRequest, out string) (err error) {
	result := written{File: out}
	if result.Run, err = s.resolve(ctx, name); err != nil {
		return err
	}
	body, err := s.Open(ctx, http.MethodPost, client.Path(nil, "runs", result.Run, "export"), request)
	if client.Refused(err, http.StatusConflict) {
		a.status.Note("FAILED: %v.", err)
		return errCheckFailed
	} else if err != nil {
		return err
	}
	defer body.Close()
	if result.Bytes, err = a.writeOut(out, a.tracked(ctx, body, "Wrote")); err != nil || out == "-" {
		return err
	}
	return a.print(result, func() {
		a.out.Line("Wrote the evidence of %s to %s, %s.", result.Run, out, report.Count(int(result.Bytes), "byte"))
		a.out.Line("Anyone with the key that `hbledger key show` prints can check it: hbledger verify %s --key ledger.pub", out)
	})
}

func (a *app) attestCommand() *cobra.Command {
	var out, kind string
	cmd := &cobra.Command{
		Use: "attest RUN --out FILE", GroupID: groupProve, Args: arguments(1, 1),
		Short: "Write a run's SLSA provenance as a Sigstore bundle, for cosign",
		Long: `Signs a run's SLSA provenance with the ledger's key, and writes a Sigstore bundle that cosign verifies against any of the
run's artifacts. A run with no artifacts has no provenance, and gets its audit statement.`,
		Example: `  hbledger attest docs-42 --out docs-42.sigstore.json
  hbledger attest docs-42 --type audit --out docs-42.audit.sigstore.json`,
		RunE: a.connected(reads, func(ctx context.Context, s session, args []string) error { return a.attest(ctx, s, args[0], kind, out) }),
	}
	outFlag(cmd, &out)
	cmd.Flags().StringVar(&kind, "type", "", "the `statement` to sign: provenance or audit (default provenance, if the run has artifacts)")
	return cmd
}

func (a *app) attest(ctx context.Context, s session, name, kind, out string) (err error) {
	result := written{File: out, PredicateType: projections.ProvenanceType}
	if result.Run, err = s.resolve(ctx, name); err != nil {
		return err
	}
	var run projections.Document
	if err := s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewRun}}, "runs", result.Run), &run); err != nil {
		return err
	}
	status := &run.Status
	if kind == "" && status.Provenance.Subjects == 0 {
		kind = apiv1.AuditStatement
		a.status.Note("The run has no artifact with a SHA-256 digest, and so no SLSA provenance; this is its audit statement.")
	}
	if status.Phase == projections.PhaseRunning {
		a.status.Note("The run has not finished, so the statement is about its first %s.", report.Count(status.Provenance.Records, "record"))
	}
	subject := "ARTIFACT"
	if kind == apiv1.AuditStatement {
		result.PredicateType, subject = projections.AuditType, fmt.Sprintf("--digest %s --digestAlg sha256", status.Provenance.LastLeaf)
	}
	body, err := s.Open(ctx, http.MethodGet, client.Path(url.Values{"type": {kind}}, "runs", result.Run, "attestation"), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	if result.Bytes, err = a.writeOut(out, body); err != nil || out == "-" {
		return err
	}
	return a.print(result, func() {
		a.out.Line("Wrote the attestation of %s to %s. With the key that `hbledger key show` prints, cosign checks it:", result.Run, out)
		a.out.Line("  cosign verify-blob-attestation --key ledger.pub --bundle %s --type %s --insecure-ignore-tlog %s", out, result.PredicateType, subject)
	})
}
