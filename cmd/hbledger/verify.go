package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/keys"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/mask"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/host"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/tiles"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
	"github.com/huoban-ledger/hbledger/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var keyFile, headFile, tilesDir string
	var witnesses []string
	var quorum int
	var deep, low bool
	var failOn *threshold
	cmd := &cobra.Command{
		Use: "verify [BUNDLE --key FILE]", GroupID: groupProve, Args: arguments(0, 1),
		Short: "Check the whole ledger, or the evidence of a run or a period",
		Long: `Checks every record of the ledger against its hash chains, its tree and its signed head, and names the first bad position.
With a BUNDLE that "export" wrote (- is standard input), it checks that and recomputes the run's findings. That needs --key,
and no data directory or network. Of a period's file it checks every bundle, and that no run is left out.
The exit status is 1 if the check fails.`,
		Example: `  hbledger verify
  hbledger verify --key ledger.pub --head saved.head
  hbledger verify run.evidence --key ledger.pub
  hbledger verify 2026-q2.zip --key ledger.pub
  hbledger verify run.evidence --key ledger.pub --head saved.head --tiles tiles/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 && keyFile == "":
				return usageError(cmd, errors.New("give the ledger's public key with --key, from a source that you trust: a key inside the evidence proves nothing"))
			case len(args) == 0 && tilesDir != "":
				return usageError(cmd, errors.New("--tiles is for a bundle"))
			case len(args) == 0 && failOn.isSet():
				return usageError(cmd, errors.New("--fail-on is for a bundle; for a ledger, use `hbledger findings --fail-on`"))
			case quorum != 0 && witnesses == nil:
				return usageError(cmd, errors.New("--quorum needs --witness"))
			}
			against, err := keys.ReadTrusted(keyFile, headFile, witnesses)
			if against.Quorum = quorum; err != nil {
				return err
			} else if len(args) > 0 {
				return a.verifyBundle(cmd.Context(), args[0], against, tilesDir, low, *failOn)
			}
			if err = a.verifyWhole(cmd.Context(), against, deep); errors.Is(err, datadir.ErrNoLedger) {
				return fmt.Errorf("%w. To check a bundle, name it: `hbledger verify FILE --key ledger.pub`", err)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "a PEM `file` with a public key that must be the ledger's")
	cmd.Flags().StringVar(&headFile, "head", "", "a `file` with a head saved earlier, which the ledger must extend")
	cmd.Flags().StringArrayVar(&witnesses, "witness", nil, "the verifier `key` of a witness that must have cosigned the head, or a file with it; may be repeated")
	cmd.Flags().IntVar(&quorum, "quorum", 0, "the `number` of witnesses that is enough (default all)")
	cmd.Flags().StringVar(&tilesDir, "tiles", "", "a `folder` that \"tiles\" wrote, whose leaves prove a bundle to be the whole run")
	cmd.Flags().BoolVar(&deep, "deep", false, "also rerun admission on every event, as is always done for a bundle")
	lowFlag(cmd, &low)
	failOn = failOnFlag(cmd, "the bundle has a finding, acknowledged or not,")
	return cmd
}

func (a *app) verifyWhole(ctx context.Context, against verify.BundleOptions, deep bool) error {
	request := apiv1.VerifyRequest{Key: against.Key, SavedHead: string(against.SavedHead), Admission: deep}
	var result struct {
		apiv1.VerifyResult
		Cosignatures []verify.Cosignature `json:"cosignatures,omitempty"`
	}
	// With witnesses, the cosigned head is the saved one: the one that was given, or else the one that the ledger keeps.
	checkWitnesses := func(kept []byte, err error) error {
		if against.SavedHead != nil || client.Refused(err, http.StatusNotFound) {
			kept, err = against.SavedHead, nil
		}
		if against.Witnesses == nil {
			return nil
		} else if request.SavedHead = string(kept); err == nil {
			result.Cosignatures, err = verify.Witnessed(kept, against.Witnesses, against.Quorum)
		}
		return err
	}
	err := a.enter(ctx, reads, func(s session) error {
		if err := checkWitnesses(s.Bytes(ctx, client.Path(nil, "head", "cosigned"))); err != nil {
			return err
		}
		return s.Call(ctx, http.MethodPost, client.Path(nil, "verify"), request, &result.VerifyResult)
	}, func(dir datadir.Dir, _ *datadir.Lock) (err error) {
		if err = checkWitnesses(host.CosignedHead(dir)); err == nil {
			result.VerifyResult, err = host.Verify(ctx, dir, request, func(done, total uint64) {
				a.status.Progress("Verified %s of %s", report.Number(done), report.Count(total, "record"))
			})
		}
		return err
	})
	if errors.Is(err, verify.ErrNotWitnessed) {
		result.Fault = &verify.Fault{Cause: verify.Unproven, Detail: err.Error()}
		return a.printCheck(result, false, func() { report.Failed(a.out, verify.Unproven, err.Error()) })
	} else if err != nil {
		return err
	}
	return a.printCheck(result, result.OK, func() {
		if report.Verified(a.out, request, result.VerifyResult); result.OK {
			report.Cosignatures(a.out, result.Cosignatures)
		}
	})
}

// bundleResult holds either a verdict or a fault.
type bundleResult struct {
	OK     bool                  `json:"ok"`
	Bundle *verify.BundleVerdict `json:"bundle,omitzero"`
	Fault  *verify.Fault         `json:"fault,omitzero"`
}

func (a *app) verifyBundle(ctx context.Context, path string, against verify.BundleOptions, tilesDir string, low bool, failOn threshold) (err error) {
	if tilesDir != "" {
		if against.Leaves, err = a.leavesIn(ctx, tilesDir); err != nil {
			return err
		}
	}
	in, err := a.openFile(path)
	if err != nil {
		return err
	}
	defer in.Close()
	check := func(worst projections.Severity, undecided bool) error {
		return cmp.Or(a.failOnFinding(failOn, worst, "the evidence holds, but its worst finding"), failOn.refuseUndecided(undecided))
	}
	evidence := bufio.NewReader(in)
	if isPeriod(evidence) {
		worst, undecided, err := a.verifyPeriod(ctx, path, evidence, against)
		if err != nil {
			return err
		}
		return check(worst, undecided)
	}
	var result bundleResult
	result.Bundle, err = verify.Bundle(a.tracked(ctx, evidence, "Verified"), against)
	if result.OK = err == nil; err != nil && !errors.As(err, &result.Fault) {
		return err
	}
	if result.OK { // the bundle holds what was sent, and a verdict ends up in logs
		if result.Bundle, err = mask.Copy(result.Bundle); err != nil {
			return err
		}
	}
	if err := a.printCheck(result, result.OK, func() {
		if result.OK {
			report.Bundle(a.out, result.Bundle, low)
		} else {
			report.Failed(a.out, result.Fault.Cause, result.Fault.Error())
		}
	}); err != nil {
		return err
	}
	status := &result.Bundle.Run.Status
	return check(withNewest(status.Severity, result.Bundle.Newest), status.Undecided > 0)
}

// withNewest also counts what the newest logic finds in a run that an older one judged.
func withNewest(worst projections.Severity, newest *verify.NewestFindings) projections.Severity {
	if newest == nil {
		return worst
	}
	return projections.Worse(worst, newest.Severity)
}

// leavesIn takes from the folder's head only how many leaves to read. They are checked against the bundle's head.
func (a *app) leavesIn(ctx context.Context, dir string) (iter.Seq2[[]byte, error], error) {
	signed, err := keys.ReadHead(filepath.Join(dir, tiles.HeadPath))
	if err != nil {
		return nil, fmt.Errorf("%s is not a folder that `hbledger tiles` wrote: %w", dir, err)
	}
	head, err := record.ParseHead(signed)
	return func(yield func([]byte, error) bool) {
		done := 0
		for leaves, err := range tiles.Leaves(os.DirFS(dir), head.Size) {
			done += len(leaves) / record.LeafSize
			a.status.Progress("Read %s of %s leaves", report.Number(done), report.Number(head.Size))
			if !yield(leaves, errors.Join(err, ctx.Err())) {
				return
			}
		}
	}, err
}
