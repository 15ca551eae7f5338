//go:build unix

package hook

import (
	"errors"
	"syscall"
)

// Detached is for starting a process that outlasts the end of this one's terminal and process group.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
