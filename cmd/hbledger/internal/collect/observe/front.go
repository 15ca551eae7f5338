package observe

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/hook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/effects"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/job"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
	"github.com/huoban-ledger/hbledger/projections"
)

// LedgerTimeout is how long a ledger may keep the command from starting, and its caller from going on afterwards.
const LedgerTimeout = 2 * time.Second

// Result is what became of an observed command.
type Result struct {
	Status job.Status
	Runs   []RunName
	// Left counts the processes that outlive the command. They are still observed.
	Left int
	// Incomplete says why part of the record is lost or has no ledger to go to, if so.
	Incomplete error
}

// Run runs a command under an observer, which is this program with observerArgs. It returns when the command has ended and
// its record is in the spool, or with an error if the command has not run.
func Run(ctx context.Context, command, observerArgs []string, settings Settings, ledger hook.Ledger) (result Result, err error) {
	if err := ledger.Spool.Create(); err != nil {
		return result, fmt.Errorf("making the spool: %w", err)
	}
	settings.learnRules(ctx, ledger)
	start := shell.ClassifyArgs(command, shell.Context{})[:1]
	effects.MaskVariables(start, command, os.Environ())
	settings.Command = toolcall.Safe(start)[0].Target
	encoded, err := json.Marshal(settings)
	if err != nil {
		return result, err
	}
	started, err := job.Start(command, observerArgs, encoded)
	if err != nil {
		return result, err
	}
	created := make(chan error, 1)
	go func() {
		var err error
		if !ledger.Remote && !ledger.HasLedger {
			err = ledger.Create(context.WithoutCancel(ctx))
		}
		created <- err
		time.AfterFunc(time.Second, job.ReleaseMemory)
	}()
	heard := make(chan progress, 1)
	go func() { heard <- listen(started.Observer) }()
	if result.Status, err = started.Wait(); err != nil {
		return result, err
	}
	last := <-heard
	switch result.Runs, result.Left = last.Runs, last.Left; {
	case last.NotStarted:
		return result, errors.New(last.Error)
	case !last.Done:
		result.Incomplete = errors.New("the observer was killed or has crashed, and the command was killed with it" + last.Error)
		result.Incomplete = errors.Join(result.Incomplete, result.recordLoss(settings, ledger.Spool))
	case last.Error != "":
		result.Incomplete = errors.New(last.Error)
	}
	if err := <-created; err != nil {
		result.Incomplete = errors.Join(result.Incomplete, fmt.Errorf("the record waits in %s: %w", ledger.Spool, err))
	}
	return result, nil
}

// listen sums up what the observer writes, until it is done or gone. A crash leaves its first line as the error.
func listen(observer io.ReadCloser) (sum progress) {
	defer observer.Close()
	lines := bufio.NewScanner(observer)
	for !sum.Done && lines.Scan() {
		var line progress
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			sum.Error = cmp.Or(sum.Error, ": "+lines.Text())
			continue
		}
		line.Runs = append(sum.Runs, line.Runs...)
		sum = line
	}
	return sum
}

// recordLoss ends the runs of an observer that could not.
func (r *Result) recordLoss(settings Settings, spool hookspool.Spool) (err error) {
	if r.Runs == nil {
		r.Runs = []RunName{{Runtime, settings.Subject}}
	}
	for _, name := range r.Runs {
		session := commandSession(name.Subject)
		session.Runtime, session.End, session.Open, session.Failed = name.Runtime, time.Now().UTC(), false, true
		session.Lose("observer-"+rand.Text(), "The observer was killed, and the command with it. What it had seen last is lost.", session.End)
		err = errors.Join(err, spool.Put(hookspool.Entry{Session: session, Declaration: settings.Declaration}))
	}
	return err
}

// learnRules opens a ledger that no service holds only if that has left no copy of its rules.
func (s *Settings) learnRules(ctx context.Context, ledger hook.Ledger) {
	s.Sender, s.Rules.Logic = apiv1.Local.Name, projections.NewestLogic()
	if kept := ledger.Spool.Rules(); ledger.Idle && kept != nil {
		s.Rules = kept.Rules
		return
	} else if !ledger.Remote && !ledger.HasLedger {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, LedgerTimeout)
	defer cancel()
	var terms apiv1.Terms
	known := ledger.Connect(ctx, func(c *client.Client) error {
		return c.Get(ctx, client.Path(url.Values{"subject": {s.Subject}}, "terms"), &terms)
	}) == nil
	if !known && ledger.Remote {
		terms, known = ledger.Spool.CachedTerms(s.Subject)
	} else if kept := cmp.Or(ledger.Spool.Rules(), ledger.Spool.StaleRules()); !known && kept != nil {
		terms, known = apiv1.Terms{Run: s.Sender + "/", Rules: kept.Rules}, true
	}
	if s.RulesUnknown = !known; known {
		s.Sender, _, _ = strings.Cut(terms.Run, "/")
		s.Rules = terms.Rules
	}
}
