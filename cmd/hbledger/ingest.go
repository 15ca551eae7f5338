package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/ingest"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/input"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
	"github.com/huoban-ledger/hbledger/events"
)

func (a *app) ingestCommand() *cobra.Command {
	var declare string
	var finished, allAgents bool
	cmd := &cobra.Command{
		Use: "ingest (FILE... | --agents)", GroupID: groupRecord,
		Short: "Append files, or the transcripts of your agents, to the ledger",
		Long: `Appends event files, Huoban Run documents and agents' transcripts, or folders of them, to the ledger, as the runtime "local".
The format is told from the content, and - is standard input. What the ledger has already is not appended again.
The exit status is 1 if an event was rejected; it is kept all the same, as a rejected record.`,
		Example: `  hbledger ingest --agents
  hbledger ingest events.jsonl ~/.claude/projects
  my-runtime --print-events | hbledger ingest -`,
		// Unlike audit, it reads no transcript unasked: what a ledger takes, it keeps.
		Args: func(cmd *cobra.Command, args []string) error {
			if allAgents == (len(args) > 0) {
				return usageError(cmd, errors.New("either name files, or give --agents for the transcripts of every agent on this machine"))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			in, err := a.openInput(cmd.Context(), args, declare)
			if err != nil {
				return err
			}
			in.Finished = finished
			result, err := a.runIngest(in, func(job *ingest.Job) error { return a.ingestToLedger(cmd.Context(), job) })
			if err != nil {
				return err
			}
			if err = a.print(result, func() { a.out.Line("%s.", describeIngest(result)) }); err == nil && result.Rejected > 0 {
				err = errCheckFailed
			}
			return err
		},
	}
	declareFlag(cmd, &declare)
	cmd.Flags().BoolVar(&allAgents, "agents", false, "read the transcripts of every agent on this machine")
	cmd.Flags().BoolVar(&finished, "finished", false, "take transcripts as finished, even if they changed in the last hour")
	return cmd
}

func declareFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "declare", "", "a `file` that says what the runs of transcripts may do")
}

// openInput opens the files, or with none, the transcripts of the agents on this machine.
// It takes transcripts as finished: a temporary ledger has no later reading to wait for.
func (a *app) openInput(ctx context.Context, paths []string, declare string) (*input.Input, error) {
	declaration, err := input.ReadDeclaration(declare)
	if err != nil {
		return nil, err
	}
	var in *input.Input
	if len(paths) > 0 {
		in, err = input.Open(ctx, paths, a.stdin)
	} else if in, err = input.OpenInstalled(ctx, agents.All, time.Time{}); err == nil && !in.HasTranscripts() {
		err = fmt.Errorf("found no transcript of %s on this machine; name the files to read", agentWords)
	}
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

func describeIngest(r ingest.Result) string {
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

// runIngest has send do a job, and shows its progress and its rejections.
func (a *app) runIngest(in *input.Input, send func(*ingest.Job) error) (ingest.Result, error) {
	job := &ingest.Job{Input: in, Rejected: func(r ingest.Rejection) {
		a.status.Note("%s: rejected (%s): %s", report.Origin(events.Origin{File: r.File, Line: r.Line}), r.Code, r.Message)
	}}
	job.Sent = func(file string) { a.status.Progress("Reading %s: %s", file, describeIngest(job.Result)) }
	err := send(job)
	a.status.Done()
	if unlisted := job.Result.Rejected - len(job.Result.Rejections); unlisted > 0 {
		a.status.Note("%s more were rejected.", report.Number(unlisted))
	}
	return job.Result, err
}

// ingest sends the whole input to a temporary ledger.
func (a *app) ingest(ctx context.Context, s session, in *input.Input) (ingest.Result, error) {
	return a.runIngest(in, func(job *ingest.Job) error { return job.To(ctx, s.Client) })
}

// ingestToLedger appends to the ledger that the flags name.
func (a *app) ingestToLedger(ctx context.Context, job *ingest.Job) error {
	connect := func(use func(*client.Client) error) error {
		return a.connect(ctx, creates, func(s session) error {
			if err := use(s.Client); err != nil {
				return fmt.Errorf("%w\nBefore that: %s. It is safe to ingest the same files again", err, describeIngest(job.Result))
			}
			return nil
		})
	}
	if !job.Input.AsksLedger() {
		return job.Send(ctx, connect)
	}
	spool, noDir := a.spool()
	if job.IndexFile = spool.IndexFile(); noDir != nil || a.serverURL() != "" && !spool.Exists() {
		// No hook here reports to that server, and a data directory is not made for a cache alone.
		spool, job.IndexFile = "", ""
		if cache, err := os.UserCacheDir(); err == nil {
			job.IndexFile = filepath.Join(cache, "hbledger", "ingested-"+transcript.Key(a.serverURL()))
		}
	}
	return connect(func(c *client.Client) error { return job.SendMissing(ctx, c, spool) })
}
