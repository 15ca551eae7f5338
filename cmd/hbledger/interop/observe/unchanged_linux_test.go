package observe

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"
)

// Each script must print the same with $RUN empty and with `hbledger observe --` in it.

func TestTheCallerSeesNoDifference(t *testing.T) {
	const waitForReady = `mkfifo ready; $RUN helper signals > ready & exec 3<ready; read -u 3; `
	for name, c := range map[string]struct{ script, want string }{
		"exit status":             {`$RUN sh -c 'exit 7'; echo $?`, "7"},
		"death by a signal":       {`perl -e '$SIG{INT} = sub {}; system(@ARGV); print $? & 127' $RUN sh -c 'kill -USR1 $$'`, "10"},
		"no such program":         {`$RUN no-such-program 2>/dev/null; echo $?; $RUN ./declared.yaml 2>/dev/null; echo $?`, "127 126"},
		"a script without #!":     {`echo 'echo "$1"' > s; chmod +x s; $RUN ./s --help`, "--help"},
		"streams":                 {`echo in | $RUN sh -c 'cat; echo err >&2' 2>&1`, "in err"},
		"other descriptors":       {`$RUN sh -c 'cat <&3; echo four >&4' 3<<<three 4>&1; ls /proc/self/fd > bare; $RUN ls /proc/self/fd | cmp - bare; echo $?`, "three four 0"},
		"a broken pipe":           {`$RUN yes | head -1; echo ${PIPESTATUS[0]}`, "y 141"},
		"a pipe closed early":     {`mkfifo go; $RUN sh -c 'exec >&-; read x < go' | { cat; echo > go; echo ended; }`, "ended"},
		"the environment":         {`diff <(env | grep -v ^_=) <($RUN env | grep -v ^_=) && echo same`, "same"},
		"limits and the umask":    {`ulimit -Sn 100; umask 027; $RUN sh -c 'ulimit -n; umask'`, "100 0027"},
		"ignored signals":         {`trap '' HUP INT TSTP; $RUN grep -E '^Sig(Ign|Blk)' /proc/self/status`, "SigBlk: 0000000000000000 SigIgn: 0000000000080003"},
		"a signal to the process": {waitForReady + `kill -USR1 $!; read -u 3; kill $!; cat <&3; wait $!; echo $?`, "1 0"},
		"a signal to the group":   {`set -m; ` + waitForReady + `kill -USR1 -$!; read -u 3; kill $!; cat <&3; wait $!; echo $?`, "1 0"},
		"SIGKILL":                 {waitForReady + `kill -KILL $!; cat <&3; wait $! 2>/dev/null; echo $?`, "137"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, wrapper := range []string{"", "hbledger observe --"} {
				t.Run(wrapper, func(t *testing.T) {
					u := newUser(t, nil)
					if got := strings.Join(strings.Fields(u.run("RUN='"+wrapper+"'; "+c.script)), " "); got != c.want {
						t.Errorf("got %q, want %q", got, c.want)
					}
				})
			}
		})
	}
}

// countSignals prints a line for each SIGUSR1 and SIGINT, and their number on SIGTERM or at the end of a line of input.
func countSignals(args []string) error {
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, syscall.SIGUSR1, syscall.SIGINT, syscall.SIGTERM)
	fmt.Println("ready")
	if len(args) > 0 {
		go func() {
			line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
			fmt.Println("read", strings.ToUpper(line))
			caught <- syscall.SIGTERM
		}()
	}
	count := 0
	for s := range caught {
		if s == syscall.SIGTERM {
			break
		}
		count++
		fmt.Println("caught")
	}
	time.Sleep(100 * time.Millisecond) // for a second copy to arrive, if there is one
	fmt.Println(count + len(caught))
	return nil
}

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	var unlock, number int32
	for request, argument := range map[uintptr]*int32{syscall.TIOCSPTLCK: &unlock, syscall.TIOCGPTN: &number} {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, keyboard.Fd(), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
			t.Fatal(errno)
		}
	}
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	return keyboard, terminal
}

func TestJobControlOnATerminal(t *testing.T) {
	// Each dialogue alternates what must appear with what is then typed.
	for name, c := range map[string]struct {
		script   string
		dialogue []string
	}{
		"Ctrl-C arrives once": {`$RUN helper signals read; echo "status $?"`, []string{"ready", "\x03", "caught", "a\n", "read A", "", "\n1\r", "", "status 0"}},
		"Ctrl-C kills":        {`perl -e '$SIG{INT} = sub {}; system(@ARGV); print "signal ", $? & 127' $RUN perl -e '$| = 1; print "ready"; <STDIN>'`, []string{"ready", "\x03", "signal 2"}},
		"Ctrl-Z and fg": {`$RUN helper signals read; echo "first $?"; fg >/dev/null; echo "second $?"`,
			[]string{"ready", "\x1a", "first 148", "a\n", "read A", "", "second 0"}},
		"a program that tidies up before it stops": {
			`$RUN bash -c 'trap "echo tidied; kill -STOP $$; go=1" TSTP; echo ready; until [ $go ]; do :; done; echo resumed'; echo "first $?"; fg >/dev/null; echo "second $?"`,
			[]string{"ready", "\x1a", "tidied", "", "first 147", "", "resumed", "", "second 0"}},
		"a read in the background": {`$RUN sh -c 'read x; echo "got $x"' & wait $!; echo "first $?"; fg >/dev/null; echo "second $?"`,
			[]string{"first 149", "a\n", "got a", "", "second 0"}},
		"a shell with jobs of its own": {`PS1='prompt>' $RUN bash --norc -i; echo "status $?"`,
			[]string{"prompt>", "helper signals read\n", "ready", "\x1a", "Stopped", "fg\n", "helper signals read\r", "a\n", "read A", "", "prompt>", "exit 3\n", "status 3"}},
	} {
		for _, wrapper := range []string{"", "hbledger observe --"} {
			t.Run(name+"/"+wrapper, func(t *testing.T) {
				keyboard, terminal := openTerminal(t)
				cmd := newUser(t, nil).command("set -m; RUN='" + wrapper + "'; " + c.script)
				cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = terminal, terminal, terminal, true
				must(t, errors.Join(cmd.Start(), terminal.Close()))
				var shown []byte
				for i, seen := 0, 0; i < len(c.dialogue); i += 2 {
					for !strings.Contains(string(shown[seen:]), c.dialogue[i]) {
						more := make([]byte, 1)
						if _, err := io.ReadFull(keyboard, more); err != nil {
							t.Fatalf("%q did not appear in %q", c.dialogue[i], shown)
						}
						shown = append(shown, more...)
					}
					if seen = len(shown); i+1 < len(c.dialogue) {
						_, err := keyboard.WriteString(c.dialogue[i+1])
						must(t, err)
					}
				}
				must(t, cmd.Wait())
			})
		}
	}
}

func TestAProcessThatOutlivesTheCommandIsStillObserved(t *testing.T) {
	u := newUser(t, nil)
	// The pipe to cat ends, so the observer does not hold it.
	u.run(`mkfifo go; hbledger observe -- sh -c '(read x < go; cat ~/.aws/credentials > late) >/dev/null 2>&1 &' 2>&1 | cat`)
	if first := u.onlyRun(""); first.Status.Phase != "Completed" || first.aboveLow() != nil {
		t.Fatalf("at first the run is %+v", first)
	}
	u.run("echo > go")
	await(t, "the late effects", func() bool { return len(u.lines(u.onlyRun("").Status.ObservedSideEffects)) == 2 })
	last := u.onlyRun("")
	expect(t, u.lines(last.Status.ObservedSideEffects), "writeFile ~/work/late", "accessSecret ~/.aws/credentials")
	if last.Status.Phase != "Completed" || last.hasFinding("EffectAfterFinish") || u.run("cat late") != "made up\n" {
		t.Errorf("at last the run is %+v", last)
	}
}

func TestTheCommandDiesWithItsObserver(t *testing.T) {
	u := newUser(t, nil)
	out := u.run(`hbledger observe -- sh -c 'kill -KILL $(sed -n "s/^TracerPid:.//p" /proc/$$/status); sleep 60; echo survived' 2>&1; echo "status $?"`)
	if !strings.Contains(out, "the observer was killed") || !strings.HasSuffix(out, "status 137\n") || strings.Contains(out, "survived") {
		t.Errorf("it printed %q", out)
	}
	expect(t, u.onlyRun("").aboveLow(), "RecordLost/")
}

func TestObserveUnderObserveSaysWhyNot(t *testing.T) {
	u := newUser(t, nil)
	if out := u.run(`hbledger observe -- hbledger observe --data ~/inner -- touch made 2>&1; echo "status $?"; ls`); !strings.Contains(out, "ptrace is not allowed here") ||
		!strings.HasSuffix(out, "status 2\ndeclared.yaml\n") {
		t.Errorf("it printed %q", out)
	}
}
