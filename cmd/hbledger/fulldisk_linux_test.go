package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

var smallDisk = flag.String("small-disk", "", "an empty file system of some 200 MiB, for the test to fill")

// cpuTicks returns the processor time that the service has used, in hundredths of a second.
func (r *rig) cpuTicks() int {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.process.Process.Pid))
	lt.Must(r.t, err)
	fields := strings.Fields(string(stat))
	user, userErr := strconv.Atoi(fields[13])
	system, systemErr := strconv.Atoi(fields[14])
	lt.Must(r.t, errors.Join(userErr, systemErr))
	return user + system
}

func TestFaultFullDisk(t *testing.T) {
	if *smallDisk == "" {
		t.Skip("runs with -small-disk")
	}
	var disk syscall.Statfs_t
	if lt.Must(t, syscall.Statfs(*smallDisk, &disk)); int64(disk.Blocks)*int64(disk.Bsize) > 1<<30 { //nolint:unconvert // by platform
		t.Fatalf("%s is not a small file system of its own", *smallDisk)
	}
	r, filler := newRig(t, *smallDisk), filepath.Join(*smallDisk, "filler")
	// fill leaves no block free, also of those that the service gives up meanwhile.
	fill := func() {
		file, err := os.OpenFile(filler, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		lt.Must(t, err)
		defer file.Close()
		for block, failures := make([]byte, 4<<20), 0; failures < 50; {
			if _, err := file.Write(block); errors.Is(err, syscall.ENOSPC) {
				failures++
				time.Sleep(10 * time.Millisecond)
			} else {
				lt.Must(t, err)
			}
		}
	}
	refuses := func() bool {
		return strings.Contains(fmt.Sprint(r.overHTTP(r.message(1))), "disk is full") && strings.Contains(fmt.Sprint(r.overNATS(r.message(1))), "disk is full")
	}

	// With a floor of next to nothing, the disk is full before the service has looked, and its writes fail.
	for _, flags := range [][]string{nil, {"--min-free", "1MiB"}} {
		r.start(flags...)
		for range 3 {
			stopLoad := r.load()
			r.awaitReceipts(5000)
			fill()
			r.until("senders are refused", refuses)
			stopLoad()
			r.says(r.run(1, "status"), "disk is full")
			before := r.cpuTicks()
			if time.Sleep(2 * time.Second); r.cpuTicks()-before > 40 {
				t.Errorf("the service used %d ticks of 200 while it waited", r.cpuTicks()-before)
			}
			lt.Must(t, os.Remove(filler))
			r.until("ingest resumes", func() bool { return r.overHTTP(r.message(1)) == nil && r.overNATS(r.message(1)) == nil })
		}
		r.stop()
	}

	// A service that is stopped on a full disk ends, and the next says why it cannot start.
	r.start()
	stopLoad := r.load()
	r.awaitReceipts(5000)
	fill()
	stopLoad()
	process := r.process
	if _ = r.end(os.Interrupt); !process.ProcessState.Exited() {
		t.Error("the service had to be killed")
	}
	fill()
	r.says(r.run(2, serveOnAnyPort...), "disk is full")
	lt.Must(t, os.Remove(filler))
	r.start()
	r.send(1)
	r.stop()
	r.audit()
	for _, kind := range []string{"lowDisk", "fullDisk", "brokerFailed"} {
		t.Logf("%s: %d times", kind, strings.Count(r.log(), strconv.Quote(kind)))
	}
	if log := r.log(); strings.Contains(log, "panic") || strings.Contains(log, "brokenStream") {
		t.Error("the full disk broke something")
	}
}
