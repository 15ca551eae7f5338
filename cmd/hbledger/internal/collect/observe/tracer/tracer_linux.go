//go:build amd64 || arm64

package tracer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/paths"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/peers"
)

// tracer belongs to the one thread that the kernel takes requests from.
type tracer struct {
	handler Handler
	calls   map[int64]systemCall
	paths   *paths.Resolver
	peers   *peers.Directory
	relay   relay

	threads map[int]*thread
	// early has the threads whose first stop or end came before their parent's notice of them.
	early map[int]bool
	// command is the first process.
	command *process

	info   callInfo
	buffer [unix.PathMax]byte
}

type process struct {
	id      int
	threads map[*thread]bool
	// sockets are those whose fate is not known yet, by descriptor.
	sockets map[int]*socket
	// isGo is nil until it has been asked whether the process runs a Go program.
	isGo *bool
}

type thread struct {
	id      int
	process *process
	// finish is set while the thread is in a call whose result matters.
	finish finisher
}

// A finisher gets a call's result, which is a negative errno if it failed, or else killed.
type finisher func(result int64)

// killed stands for the result of a call from which a thread never returned.
const killed = -1 << 32

// Trace attaches to the process at the other end of the socket, which calls [Launch], and returns once that and all its
// descendants have ended. It locks its goroutine to a thread for good. If that ends early, they are all killed.
func Trace(socket io.ReadWriteCloser, handler Handler) error {
	runtime.LockOSThread()
	resolver, err := paths.NewResolver()
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	t := &tracer{handler: handler, calls: systemCalls(), paths: resolver, peers: peers.NewDirectory(), threads: map[int]*thread{}, early: map[int]bool{}}
	tid, err := attach(socket)
	if err = errors.Join(err, socket.Close()); err != nil {
		return err
	}
	pid, parent := processAndParent(tid)
	t.relay.parent, t.command = parent, t.addProcess(pid, 0)
	t.addThread(tid, t.command)
	for {
		var status unix.WaitStatus
		// Children of this process's other threads are not the tracer's to wait for.
		switch tid, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.ECHILD):
			return nil
		case err != nil:
			return fmt.Errorf("waiting for the traced processes: %w", err)
		case status.Stopped():
			t.stopped(tid, status)
		default:
			t.ended(tid, status)
		}
	}
}

// processAndParent returns the process that a thread is of, and that one's parent.
func processAndParent(tid int) (pid, parent int) {
	status, _ := os.ReadFile(paths.Proc(tid, "status")) // if it is gone, so that neither is known, it does nothing more
	field := func(name string) int {
		_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
		text, _, _ := strings.Cut(rest, "\n")
		number, _ := strconv.Atoi(text)
		return number
	}
	return field("Tgid"), field("PPid")
}

func (t *tracer) addProcess(pid, parent int) *process {
	t.handler.Forked(pid, parent)
	return &process{id: pid, threads: map[*thread]bool{}}
}

func (t *tracer) addThread(tid int, of *process) *thread {
	th := &thread{id: tid, process: of}
	t.threads[tid], of.threads[th] = th, true
	return th
}

// cloned handles a parent's notice of a new thread or process.
func (t *tracer) cloned(parent *thread) {
	message, err := unix.PtraceGetEventMsg(parent.id)
	switch tid := int(message); {
	case err != nil:
	case t.early[tid]:
		delete(t.early, tid)
	case unix.Tgkill(parent.process.id, tid, 0) == nil:
		t.addThread(tid, parent.process)
	default:
		t.addThread(tid, t.addProcess(tid, parent.process.id))
	}
}

// adopt adds a thread that has stopped before its parent's notice. To wait for that could be to wait for ever, since the
// parent may be killed.
func (t *tracer) adopt(tid int) *thread {
	t.early[tid] = true
	pid, parent := processAndParent(tid)
	if leader := t.threads[pid]; leader != nil {
		return t.addThread(tid, leader.process)
	}
	return t.addThread(tid, t.addProcess(tid, parent))
}

func (t *tracer) stopped(tid int, status unix.WaitStatus) {
	const systemCallStop = unix.SIGTRAP | 0x80
	event, signal := int(status>>16), status.StopSignal()
	if event == unix.PTRACE_EVENT_EXEC {
		t.takeOverLeader(tid)
	}
	th := t.threads[tid]
	if th == nil {
		th = t.adopt(tid)
	}
	var deliver unix.Signal
	switch {
	case event == unix.PTRACE_EVENT_SECCOMP, signal == systemCallStop:
		t.atSystemCall(th)
	case event == unix.PTRACE_EVENT_EXEC:
		t.started(th)
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		// Job control has stopped the process, and it must stay so until SIGCONT.
		_ = ptrace(unix.PTRACE_LISTEN, tid, 0, 0)
		return
	case event == unix.PTRACE_EVENT_STOP:
	case event != 0:
		t.cloned(th)
	case th.process != t.command || !t.relay.isEcho(tid, signal):
		deliver = signal
	}
	request := unix.PTRACE_CONT
	if th.finish != nil || th.process.watchesSockets() {
		request = unix.PTRACE_SYSCALL
	}
	_ = ptrace(request, tid, 0, uintptr(deliver)) // it fails if the thread was killed, and its end is then yet to come
}

func (t *tracer) atSystemCall(th *thread) {
	info := &t.info
	switch err := ptraceInto(unix.PTRACE_GET_SYSCALL_INFO, th.id, info); {
	case err != nil:
		t.cannotSee(th, err)
	case info.stop == unix.PTRACE_SYSCALL_INFO_EXIT:
		th.finishCall(info.number)
	case info.architecture != architecture || info.number&x32Bit != 0 && info.number > 0:
		t.handler.Blinded(th.process.id, "made system calls of another architecture")
	case info.stop == unix.PTRACE_SYSCALL_INFO_ENTRY:
		th.finish = t.watchSockets(th, info.number, info.arguments)
	default:
		// A filter of the program's own can ask for a stop at any call.
		if call, listed := t.calls[info.number]; listed {
			if finish := call.begin(t, th, info.arguments); finish != nil {
				th.finish = finish
			}
		}
	}
}

func (th *thread) finishCall(result int64) {
	if finish := th.finish; finish != nil {
		th.finish = nil
		finish(result)
	}
}

// cannotSee reports why a call that may have had an effect could not be read.
func (t *tracer) cannotSee(th *thread, err error) {
	// A thread can be killed while it is stopped, and then loses its memory and descriptors.
	switch _, gone := unix.PtraceGetEventMsg(th.id); {
	case gone != nil, errors.Is(err, paths.ErrPrivate):
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES):
		t.handler.Blinded(th.process.id, "is not dumpable, so its files and connections could not be seen")
	default:
		t.handler.Blinded(th.process.id, "used a file or an address that could not be named")
	}
}

// takeOverLeader is for a program that was started by another thread than the first, which then gets the first one's ID.
func (t *tracer) takeOverLeader(pid int) {
	former, err := unix.PtraceGetEventMsg(pid)
	th := t.threads[int(former)]
	if err != nil || th == nil || th.id == pid {
		return
	}
	if leader := t.threads[pid]; leader != nil {
		t.removeThread(leader)
	}
	delete(t.threads, th.id)
	th.id, t.threads[pid] = pid, th
}

func (t *tracer) started(th *thread) {
	t.forgetSockets(th.process)
	th.process.isGo = nil
	// Anybody may read the arguments. If the rest cannot be read, nor can its first call, and that is reported.
	program := Program{Args: readList(th.id, "cmdline"), Env: readList(th.id, "environ")}
	program.Path, _ = t.paths.Executable(th.id)
	program.Dir, _ = t.paths.Descriptor(th.id, unix.AT_FDCWD)
	t.handler.Started(th.process.id, program)
}

// readList reads a file in /proc whose items each end in a zero byte. The result has at least one.
func readList(tid int, name string) []string {
	content, _ := os.ReadFile(paths.Proc(tid, name))
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}

func (t *tracer) removeThread(th *thread) {
	th.finishCall(killed)
	delete(t.threads, th.id)
	delete(th.process.threads, th)
}

// ended handles a thread's end. The kernel tells of a process's first thread last.
func (t *tracer) ended(tid int, status unix.WaitStatus) {
	th := t.threads[tid]
	if th == nil {
		t.early[tid] = true
		return
	}
	t.removeThread(th)
	if len(th.process.threads) > 0 && tid != th.process.id {
		return
	}
	t.forgetSockets(th.process)
	if th.process == t.command {
		for _, other := range t.threads {
			t.reportUnsettled(other.process)
		}
		t.relay.wakeParent()
	}
	t.handler.Exited(th.process.id, status.Exited() && status.ExitStatus() == 0)
}
