package sdk

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"github.com/huoban-ledger/hbledger/events/sdk/internal/spool"
)

// openSpool takes the spool that the options name. By default a program has a row of them, so that it can run several
// times at once: it takes the first that is free, and with it what ended processes left in the others.
func (c *Client) openSpool(options Options) (err error) {
	if options.InMemory {
		c.spool = spool.InMemory(options.SpoolBytes)
		return nil
	}
	take := func(dir string) (err error) {
		c.spoolDir = dir
		c.spool, c.damage, err = spool.Open(dir, options.SpoolBytes, options.Sync)
		return err
	}
	if options.Spool != "" {
		return take(options.Spool)
	}
	row, err := defaultSpools(options.Token)
	if err != nil {
		return err
	}
	place := 1
	for ; ; place++ {
		if err = take(filepath.Join(row, strconv.Itoa(place))); !errors.Is(err, ErrSpoolInUse) {
			break
		}
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(row)
	for _, entry := range entries {
		if other, _ := strconv.Atoi(entry.Name()); other > place && err == nil {
			err = c.adopt(filepath.Join(row, entry.Name()), options.SpoolBytes)
		}
	}
	if err != nil {
		return errors.Join(err, c.spool.Close())
	}
	return nil
}

// adopt moves the events of a spool that nobody uses into the client's, ahead of any new ones.
func (c *Client) adopt(dir string, limit int64) error {
	left, atOpen, err := spool.Open(dir, limit, false)
	if errors.Is(err, ErrSpoolInUse) {
		return nil
	} else if err != nil {
		return err
	}
	atRead, err := c.spool.Adopt(left)
	c.damage = slices.Concat(c.damage, atOpen, atRead)
	return errors.Join(err, left.Close())
}

// defaultSpools returns the folder of this program's spools. It depends on the token, so that one runtime's events
// are never sent as another's.
func defaultSpools(token string) (string, error) {
	state, err := stateDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for the spool (or set HBLEDGER_SPOOL): %w", err)
	}
	digest := sha256.Sum256([]byte(token))
	return filepath.Join(state, "hbledger-spool", fmt.Sprintf("%s-%x", filepath.Base(os.Args[0]), digest[:4])), nil
}

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // LocalAppData, which does not roam
	case "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
