package service

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/internal/pebbledb"
)

// The free space under which senders are pushed back, unless that is more than an eighth of the disk. A service needs
// room for Pebble's logs and a compaction; one command for little more than its input.
const (
	servingFloor = 256 << 20
	commandFloor = 32 << 20
	// leastRoom is what opening the stores needs.
	leastRoom = 1 << 20
)

// disk is the state of the data directory's disk.
type disk struct {
	// low holds under the floor, and full while a write of the stores waits for room.
	low, full condition
	// patient is set once the service is up, and can wait for room.
	patient atomic.Bool
}

func (s *Service) measureDisk() (apiv1.Disk, error) {
	usage, err := vfs.Default.GetDiskUsage(string(s.options.Dir))
	floor := uint64(commandFloor)
	if s.options.Serving {
		floor = servingFloor
	}
	if err == nil && usage.TotalBytes == 0 {
		err = errors.New("the file system does not tell its size")
	}
	return apiv1.Disk{Free: usage.AvailBytes, Total: usage.TotalBytes, Floor: cmp.Or(s.options.Limits.MinFree, min(floor, usage.TotalBytes/8))}, err
}

var errDiskFull = errors.New("the ledger's disk is full. All that got a receipt is safe; make room, and send the rest again")

// guardDisk returns the file system for the stores. On a full disk it makes them wait: Pebble would retry a flush
// without pause, and end the process over its log.
func (s *Service) guardDisk() (pebbledb.Disk, error) {
	if space, err := s.measureDisk(); err == nil && space.Free < leastRoom {
		return pebbledb.Disk{}, fmt.Errorf("%s: %w", s.options.Dir, errDiskFull)
	}
	return pebbledb.On(vfs.OnDiskFull(vfs.Default, s.awaitRoom)), nil
}

func (s *Service) awaitRoom() {
	d := &s.ingest.disk
	for d.patient.Load() && s.running.Err() == nil {
		s.stall(&d.full, "fullDisk", errDiskFull)
		time.Sleep(lookEvery)
		if space, err := s.measureDisk(); err != nil || space.Free >= max(space.Floor, leastRoom) {
			d.full.clear()
			return
		}
	}
	// The write can neither wait nor fail, and the stores cannot be closed without it. To them this is a crash.
	s.log.Error(errDiskFull.Error(), "fault", "fullDisk")
	os.Exit(2)
}

func (s *Service) checkDisk() {
	space, err := s.measureDisk()
	low := &s.ingest.disk.low
	switch {
	case err != nil:
	case space.Free < space.Floor:
		cause := fmt.Errorf("the ledger's disk is full: it has %d MiB free, and %d are kept in reserve. All that got a receipt is safe; make room, and ingest resumes", space.Free>>20, space.Floor>>20)
		if low.set(cause) {
			s.setGate()
			s.fault("lowDisk", cause.Error())
		}
	case space.Free >= space.Floor+space.Floor/8 && low.clear(): // the margin keeps one alert from becoming many
		s.log.Info("the disk has room again")
	}
}

// brokerFailure says why the embedded broker takes no more writes.
func (s *Service) brokerFailure() error {
	if s.options.Cluster != nil {
		return nil
	}
	return s.broker.Failure()
}

func (s *Service) mendBroker() error {
	failure := s.brokerFailure()
	if failure == nil {
		return nil
	}
	s.checkDisk()
	full := cmp.Or(s.ingest.disk.full.get(), s.ingest.disk.low.get())
	s.stall(&s.ingest.paused, "brokerFailed", cmp.Or(full, fmt.Errorf("the broker could not write, and reads its streams again: %w", failure)))
	if full != nil {
		return full
	}
	return s.broker.Reopen()
}
