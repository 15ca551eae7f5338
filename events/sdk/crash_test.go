package sdk

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

var (
	kills = flag.Int("kills", 5, "how often TestKilled kills the program, for each transport")
	seed  = flag.Uint64("seed", 1, "of TestKilled's choices")
)

const (
	victimVariable = "SDK_TEST_VICTIM" // the number of this life
	victimRuns     = 3
	// victimSpoolBytes makes segments small, so that kills also fall where they are started, mapped and deleted.
	victimSpoolBytes = 512 << 10
)

// victim records effects until it is killed, and prints the target of each once it is accepted.
func victim() {
	c, err := Open(Options{SpoolBytes: victimSpoolBytes})
	for n := 0; err == nil; n++ {
		var run *Run
		if run, err = c.Resume(strconv.Itoa(n % victimRuns)); err != nil {
			break
		}
		target := fmt.Sprintf("%d/%s/%d", n%victimRuns, os.Getenv(victimVariable), n)
		if err = run.Effect(events.Effect{Type: events.ReadFile, Target: target}); err == nil {
			_, err = fmt.Println(target)
		} else if errors.Is(err, ErrSpoolFull) {
			_, err = fmt.Println("full")
			time.Sleep(time.Millisecond)
		}
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func TestKilledProgramsAndServicesLoseNothing(t *testing.T) {
	for i, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			t.Logf("-seed %d", *seed)
			random, s := rand.New(rand.NewPCG(*seed, uint64(i))), startService(t)
			options := Options{Server: s.urls[transport], Token: s.token, Spool: t.TempDir()}
			c := open(t, options)
			for n := range victimRuns {
				_, err := c.Start(strconv.Itoa(n), events.RunStarted{Declared: events.Declare(events.ReadFile)})
				must(t, err)
			}
			_ = abandon(c)

			var accepted []string
			for life := range *kills {
				accepted = append(accepted, liveAndDie(t, s, options, life, random)...)
			}

			c = open(t, options)
			for n := range victimRuns {
				must(t, resume(t, c, strconv.Itoa(n)).Finish())
			}
			must(t, c.Close(soon(t)))
			expectOnceAndInOrder(t, s, accepted)
			must(t, s.run(new(any), "verify"))
		})
	}
}

// liveAndDie runs one victim for a random number of calls. In two lives of three, the service is killed meanwhile,
// and comes back either during this life or after it.
func liveAndDie(t *testing.T, s *service, options Options, life int, random *rand.Rand) (accepted []string) {
	program, log := exec.Command(os.Args[0]), new(bytes.Buffer)
	program.Env = append(os.Environ(), victimVariable+"="+strconv.Itoa(life), "HBLEDGER_SERVER="+options.Server, "HBLEDGER_TOKEN="+options.Token, "HBLEDGER_SPOOL="+options.Spool)
	program.Stderr = log
	pipe, err := program.StdoutPipe()
	must(t, errors.Join(err, program.Start()))
	defer program.Process.Kill() //nolint:errcheck // in case the test fails first
	output := bufio.NewReader(pipe)
	letRun := func() {
		for calls := random.IntN(3000); calls > 0; calls-- {
			line, err := output.ReadString('\n')
			if err != nil {
				t.Fatalf("the program ended: %v: %s", program.Wait(), log)
			}
			if accepted = append(accepted, strings.TrimSpace(line)); line == "full\n" {
				calls -= 20 // each takes a millisecond
			}
		}
	}
	letRun()
	plan := random.IntN(3)
	if plan > 0 {
		s.kill()
		letRun()
	}
	if plan == 1 {
		must(t, s.start())
		letRun()
	}
	must(t, program.Process.Kill())
	rest, err := io.ReadAll(output)
	must(t, err)
	_ = program.Wait()
	if plan == 2 {
		must(t, s.start())
	}
	return slices.DeleteFunc(append(accepted, strings.Fields(string(rest))...), func(line string) bool { return line == "full" })
}

func expectOnceAndInOrder(t *testing.T, s *service, accepted []string) {
	unannounced := 0
	for n := range victimRuns {
		subject := strconv.Itoa(n)
		want := slices.DeleteFunc(slices.Clone(accepted), func(target string) bool { return !strings.HasPrefix(target, subject+"/") })
		run, seen := s.show(t, subject), map[string]bool{}
		for _, effect := range run.ObservedSideEffects {
			if seen[effect.Target] {
				t.Fatalf("%s is in the ledger twice", effect.Target)
			}
			if seen[effect.Target] = true; len(want) > 0 && want[0] == effect.Target {
				want = want[1:]
			} else {
				unannounced++
			}
		}
		if len(want) > 0 {
			t.Errorf("%s is missing or out of order", want[0])
		}
		if run.Phase != "Completed" || len(run.Findings) > 0 || run.Records != len(run.ObservedSideEffects)+2 {
			t.Errorf("run %d: %s with %d records, findings %+v", n, run.Phase, run.Records, run.Findings)
		}
	}
	// A victim can die between accepting an event and saying so.
	if unannounced > *kills || len(accepted) == 0 {
		t.Errorf("%d events were accepted, and the ledger has %d others", len(accepted), unannounced)
	}
	t.Logf("%d kills of the program; %d accepted events are in the ledger once and in order", *kills, len(accepted))
}
