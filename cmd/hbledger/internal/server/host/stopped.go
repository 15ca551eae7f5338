package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/backup"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/operator"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

func openReadOnly(dir datadir.Dir) (*ledger.Ledger, error) {
	options, err := service.LedgerOptions(dir)
	if err != nil {
		return nil, err
	}
	options.ReadOnly = true
	return ledger.Open(options)
}

// Verify checks the ledger in dir. It starts no pipeline: a ledger that is under suspicion is read as it lies, and left so.
func Verify(ctx context.Context, dir datadir.Dir, request apiv1.VerifyRequest, progress func(done, total uint64)) (apiv1.VerifyResult, error) {
	BudgetMemory(verifyGrowth)
	l, err := openReadOnly(dir)
	if errors.Is(err, ledger.ErrDamaged) {
		return apiv1.VerifyResult{Fault: &verify.Fault{Cause: verify.Unreadable, Detail: err.Error()}}, nil
	} else if err != nil {
		return apiv1.VerifyResult{}, err
	}
	result, err := query.Verify(ctx, l, request, progress)
	return result, errors.Join(err, l.Close())
}

// CosignedHead returns the head in dir that most witnesses have cosigned, or nil.
func CosignedHead(dir datadir.Dir) ([]byte, error) {
	set, err := witness.Open(witness.Options{Path: dir.Witnesses()})
	if err != nil {
		return nil, err
	}
	return set.Best(), nil
}

// Accounts returns the accounts for an external cluster. It starts no pipeline, since a replica cannot reach its cluster
// before that has them.
func Accounts(dir datadir.Dir) ([]byte, error) {
	secret, secretErr := dir.Secret()
	senders, err := identity.Open(dir.Identities())
	if err = errors.Join(secretErr, err); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = operator.WriteAccounts(&text, secret, senders)
	return text.Bytes(), err
}

// NewOrigin starts a ledger that has the backup's senders and rules, and a key of its own. An origin is in every
// statement that was signed, so the old records stay under theirs.
func NewOrigin(ctx context.Context, b *backup.Backup, dir datadir.Dir, origin string, logger *slog.Logger) (restored apiv1.Restored, err error) {
	switch err := record.CheckOrigin(origin); {
	case err != nil:
		return restored, err
	case origin == b.Origin:
		return restored, fmt.Errorf("%s is the backup's own origin; a second history needs another", origin)
	case dir.HasLedger():
		return restored, fmt.Errorf("%s holds a ledger; a new origin needs an empty directory", dir)
	}
	staged, err := dir.Stage()
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(string(staged))) }()
	if restored, err = b.Unpack(ctx, staged, nil, nil); err != nil {
		return restored, err
	}
	if err := backup.EraseAgain(ctx, dir, staged, &restored); err != nil {
		return restored, err
	}
	rules, err := rulesIn(staged)
	if err != nil {
		return restored, err
	}
	err = Run(ctx, service.Options{Dir: dir, Create: true, Origin: origin, Logger: logger}, func(_ *client.Client, s *service.Service) (err error) {
		if len(rules.Objects) > 0 {
			_, err = s.Acts.RecordRules(ctx, apiv1.Operator, rules.Objects)
		}
		return err
	})
	if err != nil {
		return restored, err
	}
	restored.NewOrigin, restored.SetAside = origin, string(dir.Earlier())
	return restored, dir.KeepAsEarlier(staged)
}

func rulesIn(dir datadir.Dir) (rules record.Rules, err error) {
	l, err := openReadOnly(dir)
	if err != nil {
		return rules, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if l.Rules() == (record.Hash{}) {
		return rules, nil
	}
	raw, err := l.RulesRecord(l.Rules())
	if err != nil {
		return rules, err
	}
	r, err := record.Decode(raw)
	if err != nil {
		return rules, err
	}
	return *r.Act.Rules, nil
}
