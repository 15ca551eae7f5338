package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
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

// MeasureDisk returns the space on the data directory's disk.
func (g *Guard) MeasureDisk() (apiv1.Disk, error) {
	usage, err := vfs.Default.GetDiskUsage(string(g.Dir))
	floor := uint64(commandFloor)
	if g.Serving {
		floor = servingFloor
	}
	if err == nil && usage.TotalBytes == 0 {
		err = errors.New("the file system does not tell its size")
	}
	return apiv1.Disk{Free: usage.AvailBytes, Total: usage.TotalBytes, Floor: cmp.Or(g.MinFree, min(floor, usage.TotalBytes/8))}, err
}

var errDiskFull = errors.New("the ledger's disk is full. All that got a receipt is safe; make room, and send the rest again")

// openDisk returns the file system for the stores. On a full disk it makes them wait: Pebble would retry a flush
// without pause, and end the process over its log.
func (g *Guard) openDisk() (pebbledb.Disk, error) {
	if space, err := g.MeasureDisk(); err == nil && space.Free < leastRoom {
		return pebbledb.Disk{}, fmt.Errorf("%s: %w", g.Dir, errDiskFull)
	}
	return pebbledb.On(vfs.OnDiskFull(vfs.Default, g.awaitRoom)), nil
}

func (g *Guard) awaitRoom() {
	for g.waitForRoom.Load() && g.Tasks.Context().Err() == nil {
		g.stall(&g.diskFull, "fullDisk", errDiskFull)
		time.Sleep(pollInterval)
		if space, err := g.MeasureDisk(); err != nil || space.Free >= max(space.Floor, leastRoom) {
			g.diskFull.Clear()
			return
		}
	}
	// The write can neither wait nor fail, and the stores cannot be closed without it. To them this is a crash.
	g.Tasks.Log.Error(errDiskFull.Error(), "fault", "fullDisk")
	os.Exit(2)
}

func (g *Guard) checkDisk() {
	space, err := g.MeasureDisk()
	low := &g.diskLow
	switch {
	case err != nil:
	case space.Free < space.Floor:
		cause := fmt.Errorf("the ledger's disk is full: it has %d MiB free, and %d are kept in reserve. All that got a receipt is safe; make room, and ingest resumes", space.Free>>20, space.Floor>>20)
		if low.Set(cause) {
			g.notify(nil)
			g.Tasks.Fault("lowDisk", cause.Error())
		}
	case space.Free >= space.Floor+space.Floor/8 && low.Clear(): // the margin keeps one alert from becoming many
		g.Tasks.Log.Info("the disk has room again")
	}
}
