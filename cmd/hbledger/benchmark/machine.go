package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
)

// procField returns a field of a file in Linux's /proc.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*?)( kB)?$`).FindSubmatch(text); match != nil {
		return string(match[1]), nil
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}

func peakMemory(pid int) (float64, error) {
	text, err := procField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(text, 64)
	return kib * 1024, err
}

func describeMachine() string {
	model, _ := procField("/proc/cpuinfo", "model name") // not every processor has one
	return fmt.Sprintf("%d cores of %s, %s, %s/%s", runtime.NumCPU(), model, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// diskUse counts the blocks in use, so that a sparse file counts for what it holds.
func diskUse(dir string) (bytes float64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return err
	})
	return bytes, err
}
