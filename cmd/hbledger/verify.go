package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{
		Use: "verify [BUNDLE --key FILE]", GroupID: groupProve, Args: arguments(0, 1),
		Short: "Check the whole ledger, or a run's evidence bundle",
		Long: `Checks every record of the ledger against its hash chains, its tree and its signed head, and names the first bad position.
With a BUNDLE that "export" wrote (- is standard input), it checks that and recomputes the run's findings. That needs --key,
and no data directory or network. The exit status is 1 if the check fails.`,
		Example: `  hbledger verify
  hbledger verify --key ledger.pub --head saved.head
  hbledger verify run.evidence --key ledger.pub
  hbledger verify run.evidence --key ledger.pub --head saved.head --tiles tiles/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 && flags.key == "":
				return usageError(cmd, errors.New("a bundle needs --key with the ledger's public key, from a source that you trust: a key inside a bundle proves nothing"))
			case len(args) == 0 && flags.tiles != "":
				return usageError(cmd, errors.New("--tiles is for a bundle"))
			case flags.quorum != 0 && flags.witnesses == nil:
				return usageError(cmd, errors.New("--quorum needs --witness"))
			}
			against, err := flags.read()
			if err != nil {
				return err
			} else if len(args) > 0 {
				return a.verifyBundle(cmd.Context(), args[0], against, flags.tiles, flags.low)
			}
			if err = a.verifyWhole(cmd.Context(), against, flags.deep); errors.Is(err, datadir.ErrNoLedger) {
				return fmt.Errorf("%w. To check a bundle, name it: `hbledger verify FILE --key ledger.pub`", err)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&flags.key, "key", "", "a PEM `file` with a public key that must be the ledger's")
	cmd.Flags().StringVar(&flags.head, "head", "", "a `file` with a head saved earlier, which the ledger must extend")
	cmd.Flags().StringArrayVar(&flags.witnesses, "witness", nil, "the verifier `key` of a witness that must have cosigned the head, or a file with it; may be repeated")
	cmd.Flags().IntVar(&flags.quorum, "quorum", 0, "the `number` of witnesses that is enough (default all)")
	cmd.Flags().StringVar(&flags.tiles, "tiles", "", "a `folder` that \"tiles\" wrote, whose leaves prove a bundle to be the whole run")
	cmd.Flags().BoolVar(&flags.deep, "deep", false, "also rerun admission on every event, as is always done for a bundle")
	lowFlag(cmd, &flags.low)
	return cmd
}

type verifyFlags struct {
	key, head, tiles string
	witnesses        []string
	quorum           int
	deep, low        bool
}

// read returns what to hold a bundle or a ledger against.
func (f *verifyFlags) read() (against verify.BundleOptions, err error) {
	if against.Quorum = f.quorum; f.key != "" {
		if against.Key, err = readLedgerKey(f.key); err != nil {
			return against, err
		}
	}
	if f.head != "" {
		head, err := readHead(f.head)
		if err != nil {
			return against, err
		}
		against.SavedHead = []byte(head)
	}
	for _, key := range f.witnesses {
		if text, err := textfile.Lines(key, maxHeadBytes); err == nil {
			key = string(text)
		}
		w, err := verify.ParseWitness(key)
		if err != nil {
			return against, fmt.Errorf("--witness: %w", err)
		}
		against.Witnesses = append(against.Witnesses, w)
	}
	return against, nil
}

// ledgerResult is the outcome of a check of a whole ledger.
type ledgerResult struct {
	apiv1.VerifyResult
	Cosignatures []verify.Cosignature `json:"cosignatures,omitempty"`
}

// verifyWhole starts no pipeline: a ledger that is under suspicion is read as it lies, and left so.
func (a *app) verifyWhole(ctx context.Context, against verify.BundleOptions, deep bool) error {
	request := apiv1.VerifyRequest{Key: against.Key, SavedHead: string(against.SavedHead), Admission: deep}
	var result ledgerResult
	// With witnesses, the cosigned head is the saved one: the one that was given, or else the one that the ledger keeps.
	check := func(cosigned func() ([]byte, error), run func() error) (err error) {
		if against.Witnesses == nil {
			return run()
		}
		head := against.SavedHead
		if head == nil {
			if head, err = cosigned(); err != nil {
				return err
			}
		}
		if result.Cosignatures, err = verify.Witnessed(head, against.Witnesses, against.Quorum); err != nil {
			return err
		}
		request.SavedHead = string(head)
		return run()
	}
	err := a.enter(ctx, reads, func(s session) error {
		return check(func() ([]byte, error) { return s.keptCosigned(ctx) }, func() error {
			return s.Call(ctx, http.MethodPost, client.Path(nil, "verify"), request, &result.VerifyResult)
		})
	}, func(dir datadir.Dir, _ *datadir.Lock) error {
		return check(func() ([]byte, error) { return keptCosigned(dir) }, func() (err error) {
			result.VerifyResult, err = a.verifyDir(ctx, dir, request)
			return err
		})
	})
	text := func() {
		if report.Verified(a.out, request, result.VerifyResult); result.OK {
			report.Cosignatures(a.out, result.Cosignatures)
		}
	}
	if errors.Is(err, verify.ErrNotWitnessed) {
		result.Fault, err = &verify.Fault{Cause: verify.Unproven, Detail: err.Error()}, nil
		text = func() { report.Failed(a.out, verify.Unproven, result.Fault.Detail) }
	}
	if err != nil {
		return err
	}
	return a.printCheck(result, result.OK, text)
}

// printCheck prints the outcome of a check, and ends the command with its exit status.
func (a *app) printCheck(result any, passed bool, text func()) error {
	err := a.print(result, text)
	if err == nil && !passed {
		return errCheckFailed
	}
	return err
}

func (s session) keptCosigned(ctx context.Context) ([]byte, error) {
	head, err := s.getSmall(ctx, client.Path(nil, "head", "cosigned"))
	if client.Refused(err, http.StatusNotFound) {
		return nil, nil
	}
	return head, err
}

func keptCosigned(dir datadir.Dir) ([]byte, error) {
	set, err := witness.Open(witness.Options{Path: dir.Witnesses()})
	if err != nil {
		return nil, err
	}
	return set.Best(), nil
}

func (a *app) verifyDir(ctx context.Context, dir datadir.Dir, request apiv1.VerifyRequest) (apiv1.VerifyResult, error) {
	budgetMemory(verifyGrowth)
	options, err := service.LedgerOptions(dir)
	if err != nil {
		return apiv1.VerifyResult{}, err
	}
	options.ReadOnly = true
	l, err := ledger.Open(options)
	if errors.Is(err, ledger.ErrDamaged) {
		return apiv1.VerifyResult{Fault: &verify.Fault{Cause: verify.Unreadable, Detail: err.Error()}}, nil
	} else if err != nil {
		return apiv1.VerifyResult{}, err
	}
	result, err := service.Verify(ctx, l, request, func(done, total uint64) {
		a.status.Progress("Verified %s of %s", report.Number(done), report.Count(total, "record"))
	})
	return result, errors.Join(err, l.Close())
}

// readLedgerKey reads what `key show` printed, as text or as JSON.
func readLedgerKey(path string) (ed25519.PublicKey, error) {
	text, err := textfile.Lines(path, maxHeadBytes)
	if err != nil {
		return nil, err
	}
	printed := struct {
		PublicKey string `json:"publicKey"`
	}{string(text)}
	_ = json.Unmarshal(text, &printed) // what is not JSON is the PEM itself
	key, err := verify.ParseKey([]byte(printed.PublicKey))
	if err != nil {
		return nil, fmt.Errorf("%s is %w", path, err)
	}
	return key, nil
}
