// Package demo sends sample runs through a ledger, to show a newcomer what it finds and proves.
package demo

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

//go:embed first.jsonl
var firstRun []byte

// What the sample agent wrote, and what the tampered copy says that it wrote.
const realTarget, forgedTarget = "src/billing.ts", "docs/index.mdx"

// Demo is the demonstration on one empty ledger.
type Demo struct {
	Client  *client.Client
	Service *service.Service
	// signers are by their slots.
	signers map[string]envelope.Signer
}

// Result is what the demo shows.
type Result struct {
	Run      projections.Document `json:"run"`
	Verify   apiv1.VerifyResult   `json:"verify"`
	Tampered apiv1.VerifyResult   `json:"tampered"`

	flagged []apiv1.FlaggedCall
}

// Run sends and signs the first run, and verifies the ledger and a tampered copy of it.
func (d *Demo) Run(ctx context.Context) (result Result, err error) {
	agent := events.Sender{Name: "docs-agent", Role: events.Runtime}
	name := agent.Run("update-docs")
	if err := d.trustSigners(ctx); err != nil {
		return result, err
	} else if _, err := d.Service.Submitter.Submit(ctx, agent, firstRun); err != nil {
		return result, err
	}
	err = errors.Join(d.sign(ctx, name),
		d.Client.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewFull}}, "runs", name), &result.Run),
		d.Client.Call(ctx, http.MethodPost, client.Path(nil, "verify"), apiv1.VerifyRequest{}, &result.Verify))
	if err == nil {
		result.flagged, err = d.Client.Flagged(ctx, &result.Run, false)
	}
	if err == nil {
		result.Tampered, err = verifyTampered(d.Service.Ledger)
	}
	return result, err
}

// verifyTampered copies the ledger's records, hides the agent's stray write in the copy, and verifies that.
func verifyTampered(l *ledger.Ledger) (result apiv1.VerifyResult, err error) {
	head, err := l.Head()
	if err != nil {
		return result, err
	}
	result.Ledger, err = verify.Ledger(func(yield func([]record.Raw, error) bool) {
		for batch, err := range l.Records(0, l.Size()) {
			for i := range batch {
				batch[i].Body = bytes.ReplaceAll(batch[i].Body, []byte(realTarget), []byte(forgedTarget))
			}
			if !yield(batch, err) {
				return
			}
		}
	}, verify.LedgerOptions{Head: head})
	if result.OK = err == nil; errors.As(err, &result.Fault) {
		err = nil
	}
	return result, err
}

// Print tells what the demo did.
func (result *Result) Print(p *report.Printer) {
	p.Heading("1. A sample agent sends %s through JetStream into a temporary ledger. Declared against observed:", report.Count(bytes.Count(firstRun, []byte("\n")), "event"))
	report.Tallies(p, result.Run.Status.SideEffects)
	p.Blank()
	p.Heading("2. It did more than it declared, and more than anybody approved:")
	report.NewRows(&result.Run, result.flagged, false).Print(p, report.InFull)
	p.Blank()
	p.Heading("3. hbledger verify")
	report.Outcome(p, 2, result.Verify)
	p.Blank()
	p.Heading("4. In a copy of the records, somebody changes %s to %s. hbledger verify", realTarget, forgedTarget)
	report.Outcome(p, 2, result.Tampered)
	p.Blank()
}

// trustSigners makes the keys of a runtime and a reviewer who sign runs, and applies rules that name them.
func (d *Demo) trustSigners(ctx context.Context) error {
	d.signers = map[string]envelope.Signer{}
	var rules record.Rules
	for _, slot := range []string{projections.SlotRuntime, projections.SlotReviewer} {
		signer, _, err := signature.NewDefaultED25519SignerVerifier()
		if err != nil {
			return err
		}
		pem, err := cryptoutils.MarshalPublicKeyToPEM(signer.Public())
		if err != nil {
			return err
		}
		key, err := json.Marshal(map[string]any{
			"apiVersion": huoban.APIVersion, "kind": huoban.KindKey, "metadata": map[string]string{"name": "sample-" + slot},
			"spec": map[string]any{"publicKey": string(pem), "slots": []string{slot}},
		})
		if err != nil {
			return err
		}
		d.signers[slot], rules.Objects = envelope.NewSigner(signer.Public(), signer.SignMessage), append(rules.Objects, key)
	}
	return d.Client.Call(ctx, http.MethodPut, client.Path(nil, "rules"), rules, new(apiv1.RulesInForce))
}

// sign fills the slots of a run that has finished.
func (d *Demo) sign(ctx context.Context, run string) error {
	for _, slot := range slices.Sorted(maps.Keys(d.signers)) {
		if _, _, err := d.Client.FillSlot(ctx, run, slot, d.signers[slot], ""); err != nil {
			return err
		}
	}
	return nil
}
