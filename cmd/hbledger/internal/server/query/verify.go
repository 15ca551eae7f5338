package query

import (
	"context"
	"errors"
	"fmt"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/ledger"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

// Verify checks a whole ledger, which may be growing. progress, if given, is told how many records have been read.
func Verify(ctx context.Context, l *ledger.Ledger, request apiv1.VerifyRequest, progress func(done, total uint64)) (apiv1.VerifyResult, error) {
	size := l.Size()
	result, err := verifyOnce(ctx, l, request, progress)
	if result.Fault != nil && result.Fault.Cause == verify.BodyMissing && l.Size() > size { // an erasure may have come meanwhile
		result, err = verifyOnce(ctx, l, request, progress)
	}
	if err != nil {
		return result, err
	}
	if result.Fault != nil && result.Fault.Cause == verify.BodyMissing {
		if unrecorded, _ := l.Unrecorded(); len(unrecorded) > 0 {
			result.Fault.Detail += fmt.Sprintf(". This copy notes, unsigned, that erasures which are recorded in a later ledger were applied to it (%d)", len(unrecorded))
		}
	} else if result.OK {
		if err = l.CheckStore(); errors.Is(err, ledger.ErrDamaged) {
			return apiv1.VerifyResult{Fault: &verify.Fault{Cause: verify.Unreadable, Detail: "the records are whole, and an index is not: " + err.Error()}}, nil
		}
	}
	return result, err
}

func verifyOnce(ctx context.Context, l *ledger.Ledger, request apiv1.VerifyRequest, progress func(done, total uint64)) (apiv1.VerifyResult, error) {
	head, err := l.Head()
	if err != nil && !errors.Is(err, ledger.ErrDamaged) {
		return apiv1.VerifyResult{}, err
	}
	options := verify.LedgerOptions{Head: head, Admission: request.Admission}
	if len(request.Key) > 0 {
		options.Key = request.Key
	}
	if request.SavedHead != "" {
		options.SavedHead = []byte(request.SavedHead)
		if saved, err := record.ParseHead(options.SavedHead); err != nil || saved.Size == 0 {
			return apiv1.VerifyResult{}, apiv1.Invalid("the saved head is not one that `hbledger head` printed")
		}
	}
	size := l.Size()
	var unreadable error // for a cause that is not the data's, such as a lack of permission
	verdict, err := verify.Ledger(func(yield func([]record.Raw, error) bool) {
		done := uint64(0)
		for batch, err := range l.Records(0, size) {
			if err == nil {
				err = context.Cause(ctx)
			}
			if !errors.Is(err, ledger.ErrDamaged) {
				unreadable = err
			}
			if done += uint64(len(batch)); progress != nil {
				progress(done, size)
			}
			if !yield(batch, err) {
				return
			}
		}
	}, options)
	result := apiv1.VerifyResult{OK: err == nil, Ledger: verdict}
	if errors.As(err, &result.Fault) {
		err = unreadable
	}
	return result, err
}
