package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

func (a *app) ingestCommand() *cobra.Command {
	var declare string
	var finished bool
	cmd := &cobra.Command{
		Use: "ingest FILE...", GroupID: groupRecord, Args: arguments(1, many),
		Short: "Append files to the ledger",
		Long: `Appends event files, Huoban Run documents and agents' transcripts, or folders of them, to the ledger, as the runtime "local".
The format is told from the content, and - is standard input. What the ledger has already is not appended again.
The exit status is 1 if an event was rejected; it is kept all the same, as a rejected record.`,
		Example: `  hbledger ingest events.jsonl
  hbledger ingest ~/.claude/projects ~/.codex/sessions
  my-runtime --print-events | hbledger ingest -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			in, err := a.openInput(args, declare)
			if err != nil {
				return err
			}
			in.Finished = finished
			result, err := a.ingestInput(cmd.Context(), in)
			if err != nil {
				return err
			}
			if err = a.print(result, func() { a.out.Line("%s.", result) }); err == nil && result.Rejected > 0 {
				err = errCheckFailed
			}
			return err
		},
	}
	declareFlag(cmd, &declare)
	cmd.Flags().BoolVar(&finished, "finished", false, "take transcripts as finished, even if they changed in the last hour")
	return cmd
}

func declareFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "declare", "", "a `file` that says what the runs of transcripts may do")
}

// openInput takes transcripts as finished: a temporary ledger has no later reading to wait for.
func (a *app) openInput(paths []string, declare string) (*input.Input, error) {
	declaration, err := readDeclaration(declare)
	if err != nil {
		return nil, err
	}
	in, err := input.Open(paths, a.stdin, a.interrupted)
	if err != nil {
		return nil, err
	}
	if declaration != nil && !in.HasTranscripts() {
		a.status.Note("--declare has no effect here: it is for transcripts, and other runs declare for themselves.")
	}
	in.Runtime = apiv1.Local
	in.Declaration, in.Finished, in.Note, in.Progress = declaration, true, a.status.Note, a.status.Progress
	return in, nil
}

// ingested counts receipts.
type ingested struct {
	Appended  int `json:"appended"`
	Duplicate int `json:"duplicate"`
	Rejected  int `json:"rejected"`
	Erased    int `json:"erased"`
	// Rejections are the first few.
	Rejections []rejection `json:"rejections,omitempty"`
}

type rejection struct {
	File string `json:"file"`
	Line int    `json:"line,omitzero"`
	events.Receipt
}

const listedRejections = 20

func (r ingested) String() string {
	text := report.Count(r.Appended, "event") + " appended"
	for _, other := range []struct {
		count int
		what  string
	}{{r.Duplicate, "in the ledger already"}, {r.Rejected, "rejected"}, {r.Erased, "of erased runs"}} {
		if other.count > 0 {
			text += ", " + report.Number(other.count) + " " + other.what
		}
	}
	return text
}

// ingestInput appends to the ledger that the flags name.
func (a *app) ingestInput(ctx context.Context, in *input.Input) (result ingested, err error) {
	connect := func(use func(session) error) error {
		return a.connect(ctx, creates, func(s session) error {
			if err := use(s); err != nil {
				return fmt.Errorf("%w\nBefore that: %s. It is safe to ingest the same files again", err, result)
			}
			return nil
		})
	}
	if in.AsksLedger() {
		err = connect(func(s session) error { return a.ingestLacking(ctx, s, in, &result) })
	} else {
		err = a.ingest(ctx, connect, in, &result)
	}
	return result, err
}

// ingestLacking ingests into a ledger that may have parts of the runs, from hooks or an earlier ingest.
func (a *app) ingestLacking(ctx context.Context, s session, in *input.Input, result *ingested) error {
	r, err := asRuntime(ctx, s.Client)
	if err != nil {
		return err
	}
	in.Runtime = r.runtime
	in.HasOriginal = func(subject, source string) (bool, error) { return r.hasOtherwise(ctx, subject, source) }
	ledger, had := a.drainTo(ctx, r), 0
	in.Recorded = func(session *transcript.Session) (apiv1.Recorded, error) {
		recorded, err := ledger.Recorded(session)
		had += len(recorded.IDs)
		return recorded, err
	}
	send := func() error {
		err := a.ingest(ctx, s.lend, in, result)
		result.Duplicate += had
		return err
	}
	if spool, noDir := a.spool(); noDir == nil && (a.serverURL() == "" || spool.Exists()) {
		return spool.Hold(ctx, ledger, send)
	}
	return send() // no hook here reports to that server
}

// ingest sends the whole input. It connects only while it has events to send, so that a slow pipe keeps no other command
// waiting.
func (a *app) ingest(ctx context.Context, connect func(use func(session) error) error, in *input.Input, result *ingested) error {
	defer func() {
		if a.status.Done(); result.Rejected > listedRejections {
			a.status.Note("%s more were rejected.", report.Number(result.Rejected-listedRejections))
		}
	}()
	next, stop := iter.Pull2(pack(in.Items()))
	defer stop()
	for m, readErr, more := next(); more; m, readErr, more = next() {
		if m.isPause() {
			continue
		}
		untilPause := func(yield func(message, error) bool) {
			for more && !m.isPause() && yield(m, readErr) {
				m, readErr, more = next()
			}
		}
		if err := connect(func(s session) error { return a.send(ctx, s, untilPause, result) }); err != nil {
			return err
		}
	}
	return nil
}

// send sends messages in order. The next is read while the last one is committed.
func (a *app) send(ctx context.Context, s session, messages iter.Seq2[message, error], result *ingested) error {
	r, err := asRuntime(ctx, s.Client)
	if err != nil {
		return err
	}
	var sending errgroup.Group
	for m, readErr := range messages {
		if err = sending.Wait(); err != nil || readErr != nil {
			return cmp.Or(err, readErr)
		}
		sending.Go(func() error {
			receipts, err := r.submit(ctx, m.bytes)
			a.count(result, m, receipts)
			return err
		})
	}
	return sending.Wait()
}

func (a *app) count(result *ingested, m message, receipts []events.Receipt) {
	for i, receipt := range receipts {
		switch receipt.Status {
		case events.Appended:
			result.Appended++
		case events.Duplicate:
			result.Duplicate++
		case events.Erased:
			result.Erased++
		default:
			if result.Rejected++; result.Rejected <= listedRejections {
				from := m.origins[min(i, len(m.origins)-1)]
				result.Rejections = append(result.Rejections, rejection{from.File, from.Line, receipt})
				a.status.Note("%s: rejected (%s): %s", report.Origin(from), receipt.Code, receipt.Message)
			}
		}
	}
	a.status.Progress("Reading %s: %s", m.origins[0].File, result)
}
