package main

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// demoSigners stand in for a runtime and a reviewer who sign runs, by their slots.
type demoSigners map[string]envelope.Signer

// trustDemoSigners makes their keys, and applies rules that name them.
func trustDemoSigners(ctx context.Context, s session) (demoSigners, error) {
	signers := demoSigners{}
	var rules record.Rules
	for _, slot := range []string{projections.SlotRuntime, projections.SlotReviewer} {
		signer, _, err := signature.NewDefaultED25519SignerVerifier()
		if err != nil {
			return nil, err
		}
		pem, err := cryptoutils.MarshalPublicKeyToPEM(signer.Public())
		if err != nil {
			return nil, err
		}
		key, err := json.Marshal(map[string]any{
			"apiVersion": huoban.APIVersion, "kind": huoban.KindKey, "metadata": map[string]string{"name": "sample-" + slot},
			"spec": map[string]any{"publicKey": string(pem), "slots": []string{slot}},
		})
		if err != nil {
			return nil, err
		}
		signers[slot], rules.Objects = envelope.NewSigner(signer.Public(), signer.SignMessage), append(rules.Objects, key)
	}
	return signers, s.Call(ctx, http.MethodPut, client.Path(nil, "rules"), rules, new(apiv1.RulesInForce))
}

// sign fills the slots of a run that has finished.
func (d demoSigners) sign(ctx context.Context, s session, run string) error {
	for _, slot := range slices.Sorted(maps.Keys(d)) {
		if _, err := s.fillSlot(ctx, run, slot, d[slot], ""); err != nil {
			return err
		}
	}
	return nil
}
