// Package tracer follows a command and all its descendants with ptrace, and tells what their system calls did.
//
// A seccomp filter stops a thread only at the calls that name a file or a peer, so all others run at full speed. A call
// gets a second stop, for its result, unless it is a read that nobody wants to hear of. Seccomp's user notification would
// be quicker, but it makes calls fail with EINTR that never fail otherwise, and does not show their results.
//
// The tracer is not the command's parent. The command begins as a copy of this program that calls [Launch], and another
// process calls [Trace] with the other end of a socket. So the parent gets the command's stops and exit status from the
// kernel as usual, and the tracer can stay for the processes that outlive the command.
//
// It needs Linux 5.8 on amd64 or arm64. Only the types in this file exist elsewhere.
package tracer

import (
	"io/fs"
	"net/netip"
	"strings"
)

// Handler hears what the traced processes do. All calls come from one goroutine, and while one lasts, the process that it
// is about is stopped.
type Handler interface {
	// Forked tells of a new process. The command's own has the parent 0.
	Forked(pid, parent int)
	Started(pid int, program Program)
	// WantsRead says whether Accessed must hear of a read of the file at this real path.
	WantsRead(pid int, path string) bool
	Accessed(pid int, access Access)
	Connected(pid int, peer Peer)
	// Blinded tells what could not be seen, as the end of a sentence whose subject is the process.
	Blinded(pid int, what string)
	Exited(pid int, succeeded bool)
}

// Program is what a process has begun to run.
type Program struct {
	// Path is the executable's real path. For a script it is the interpreter's, and Args begins with the interpreter.
	Path string
	Args []string
	Dir  string
	// Env has the program's variables, each as NAME=VALUE.
	Env []string
}

// Getenv returns the value of one of the program's variables, in memory of its own.
func (p Program) Getenv(name string) string {
	for _, variable := range p.Env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return strings.Clone(value)
		}
	}
	return ""
}

// Operation is what was done to a file.
type Operation int

// The operations.
const (
	Read Operation = iota
	// Write is opening for writing, truncating or creating.
	Write
	Delete
	// Rename and HardLink give the file at [Access.From] the name [Access.Path].
	Rename
	HardLink
	ChangeMode
	ChangeOwner
)

// Result says how a call ended. Nothing is told of one that failed, but for a refused read.
type Result int

// The results.
const (
	Succeeded Result = iota
	Refused
	// Unknown is for a thread that was killed in the call, or a connection that was never known to be established.
	Unknown
)

// Access is one operation on a file.
type Access struct {
	Operation Operation
	Result    Result
	// Path is the real one, as this process would name it. Named is the path as the program wrote it, made absolute.
	Path, Named string
	From        string
	// Created says that nothing had the name Path before.
	Created, Folder bool
	// Mode and OldMode are for [ChangeMode].
	Mode, OldMode fs.FileMode
}

// Peer is the other end of a connection.
type Peer struct {
	Result  Result
	Address netip.AddrPort
	// Name is the one whose DNS answer had the address, if any. With Proxied, it is what a proxy at the address was asked for.
	Name    string
	Proxied bool
}
