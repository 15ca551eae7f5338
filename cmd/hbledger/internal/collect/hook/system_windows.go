package hook

import (
	"errors"
	"syscall"
)

// Detached is for starting a process that outlasts the end of this one's console.
func Detached() *syscall.SysProcAttr {
	const detachedProcess = 0x8
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP | detachedProcess}
}

func isDiskFull(err error) bool {
	const handleDiskFull, diskFull syscall.Errno = 39, 112
	return errors.Is(err, handleDiskFull) || errors.Is(err, diskFull)
}
