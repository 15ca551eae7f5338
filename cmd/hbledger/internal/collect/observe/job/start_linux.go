//go:build amd64 || arm64

package job

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
)

// ErrUnsupported is nil where commands can be observed. Nothing else in this package works otherwise.
var ErrUnsupported error

// Start starts a command, and as its observer this program with other arguments, which must call [Trace]. The observer
// gets settings on its standard input. The command takes over this process's descriptors, but for standard error, and
// is killed if the calling goroutine ends.
func Start(command, observerArgs []string, settings []byte) (*Job, error) {
	path, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a shell would run it
		return nil, notStarted(err)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("making a socket for the observer: %w", err)
	}
	socket := os.NewFile(uintptr(ends[0]), "socket")
	defer socket.Close() // without an observer, that ends the launcher

	// The launcher's end keeps its number, since 3 and the like may be the command's own.
	runtime.LockOSThread()
	j := &Job{signals: catchSignals()}
	if _, err = unix.FcntlInt(uintptr(ends[1]), unix.F_SETFD, 0); err == nil {
		args := append([]string{self, LauncherArgument, strconv.Itoa(ends[1]), path}, command...)
		j.pid, err = syscall.ForkExec(self, args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	}
	if err = errors.Join(err, releaseDescriptors()); err != nil {
		return nil, fmt.Errorf("starting the command: %w", err)
	}

	// Go's runtime polls every 20 µs while a thread makes many system calls, which would be a fifth of the observer's time. Its
	// threads inherit this timer slack, and so poll less often. The launcher was started before, and keeps the usual one.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(5*time.Millisecond), 0, 0, 0)
	observer := exec.Command(self, observerArgs...)
	observer.Stdin, observer.ExtraFiles, observer.SysProcAttr = bytes.NewReader(settings), []*os.File{socket}, &syscall.SysProcAttr{Setsid: true}
	if j.Observer, err = observer.StdoutPipe(); err == nil {
		observer.Stderr = observer.Stdout
		err = observer.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the observer: %w", err)
	}
	return j, nil
}

func notStarted(err error) *NotStartedError {
	const cannotRun, notFound = 126, 127
	if lookup, ok := errors.AsType[*exec.Error](err); ok {
		err = fmt.Errorf("%s: %w", lookup.Name, lookup.Err)
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &NotStartedError{err, notFound}
	}
	return &NotStartedError{err, cannotRun}
}

// releaseDescriptors closes what this process inherited, so that a pipe ends when the command closes it.
func releaseDescriptors() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		// What Go opens is closed on exec.
		fd, _ := strconv.Atoi(entry.Name())
		if flags, closed := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && closed == nil && flags&unix.FD_CLOEXEC == 0 {
			err = errors.Join(err, unix.Close(fd))
		}
	}
	return errors.Join(err, unix.Dup3(int(null.Fd()), 0, 0), unix.Dup3(int(null.Fd()), 1, 0))
}

// ReleaseMemory is for the front, which only waits from now on. What it needs of its code is mapped again when it does.
func ReleaseMemory() {
	debug.FreeOSMemory()
	self, _ := procfs.Self()
	mappings, _ := self.ProcMaps()
	for _, mapping := range mappings {
		if mapping.Perms.Execute && !mapping.Perms.Write && mapping.Inode != 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, mapping.StartAddr, mapping.EndAddr-mapping.StartAddr, unix.MADV_DONTNEED)
		}
	}
}

// RunLauncher takes the arguments after [LauncherArgument]. It returns only if the command cannot begin, with an exit status.
func RunLauncher(args []string, stderr io.Writer) int {
	const couldNotRun = 2
	if len(args) < 3 {
		return couldNotRun
	}
	fd, _ := strconv.Atoi(args[0])
	err := tracer.Launch(os.NewFile(uintptr(fd), "socket"), args[1], args[2:])
	if !errors.Is(err, tracer.ErrNotAttached) {
		_, _ = fmt.Fprintln(stderr, "hbledger:", err)
	}
	if _, ofProgram := errors.AsType[*os.PathError](err); ofProgram {
		return notStarted(err).Status
	}
	return couldNotRun
}

// Trace is for the observer. It calls begin with the ID of the tracing thread, and returns once all processes have ended.
func Trace(begin func(thread int) error, handler tracer.Handler) error {
	const descriptor = 3
	socket := os.NewFile(descriptor, "socket")
	runtime.LockOSThread()
	swapAction(unix.SIGCHLD, &action{}) // or Go's runtime would handle one for each stop
	if err := begin(unix.Gettid()); err != nil {
		return errors.Join(err, socket.Close())
	}
	return tracer.Trace(socket, handler)
}
