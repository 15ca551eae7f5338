package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const slowedVariable = "HBLEDGER_BENCHMARK_SLOWED"

// runSlowed runs this program again, with each of its syncs and its children's held up by delay. It uses seccomp's
// notifications, which cost other calls nothing. strace stops most threads at every call, even with --seccomp-bpf.
func runSlowed(delay time.Duration) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the filter is this thread's, and is inherited from it
	listener, err := filterSyncs()
	if err != nil {
		return fmt.Errorf("-fsync-delay needs seccomp, on Linux 5.19 or later: %w", err)
	}
	const syncsAtOnce = 32
	for range syncsAtOnce {
		go delaySyncs(listener, delay)
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), slowedVariable+"=1"), os.Stdout, os.Stderr
	return cmd.Run()
}

// filterSyncs makes fsync, fdatasync and the opening of a file with O_SYNC wait for an answer from the listener.
// Tessera writes once to each file that it opens so.
func filterSyncs() (listener uintptr, err error) {
	const (
		load, equals, has, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET, unix.BPF_RET
		call, thirdArgument       = 0, 32 // offsets in seccomp_data
	)
	filter := []unix.SockFilter{
		{Code: load, K: call},
		{Code: equals, K: unix.SYS_FSYNC, Jt: 4},
		{Code: equals, K: unix.SYS_FDATASYNC, Jt: 3},
		{Code: equals, K: unix.SYS_OPENAT, Jf: 3},
		{Code: load, K: thirdArgument},
		{Code: has, K: unix.O_DSYNC, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Go's signals would otherwise restart a call, and its delay.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return listener, nil
}

func delaySyncs(listener uintptr, delay time.Duration) {
	for {
		var asked struct { // seccomp_notif
			id uint64
			_  [72]byte
		}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&asked))); errno != 0 {
			continue // interrupted, or the caller has gone
		}
		// time.Sleep would round up to a millisecond.
		for left := unix.NsecToTimespec(delay.Nanoseconds()); unix.Nanosleep(&left, &left) != nil; {
		}
		answer := struct { // seccomp_notif_resp
			id    uint64
			_     [12]byte
			flags uint32
		}{id: asked.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		// It fails only if the caller has gone.
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
	}
}
