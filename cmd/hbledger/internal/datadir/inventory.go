package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/internal/fsync"
)

// remedies lists the files that cannot be derived from the ledger, with what to do if one is damaged or gone.
var remedies = map[string]string{
	identitiesFile: "Put it back from a backup and revoke again what was revoked since, or write {} in its place and add the senders again",
	witnessesFile:  "Put it back from a backup, or write {} in its place and add the witnesses again",
	webhooksFile:   "Put it back from a backup, or write {} in its place and add the webhooks again",
	clusterFile:    `Write {"url": "SERVERS", "replica": "NAME"} in its place, with the values of --nats and --replica`,
	restoredFile:   "",
	lastSeenFile:   "Check the disk",
}

// inventoryMu is held while the inventory changes. That file lists which of the files in remedies the directory has had.
var inventoryMu sync.Mutex

// inventory returns nothing if its file is unreadable, and the next update writes that anew.
func (d Dir) inventory() []string {
	content, _ := os.ReadFile(d.Path(inventoryFile))
	return slices.DeleteFunc(strings.Fields(string(content)), func(name string) bool {
		_, known := remedies[name]
		return !known
	})
}

// UpdateInventory adds the files that are there now to the inventory.
func (d Dir) UpdateInventory() error { return d.changeInventory("") }

// remove removes a file of the inventory on purpose.
func (d Dir) remove(name string) error {
	if err := d.changeInventory(name); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(d.Path(name)), fsync.Dir(string(d)))
}

func (d Dir) changeInventory(without string) error {
	inventoryMu.Lock()
	defer inventoryMu.Unlock()
	before := d.inventory()
	var after []string
	for name := range remedies {
		if name != without && (d.has(name) || slices.Contains(before, name)) {
			after = append(after, name)
		}
	}
	if slices.Sort(after); slices.Equal(before, after) {
		return nil
	}
	return WriteFile(d.Path(inventoryFile), []byte(strings.Join(after, "\n")+"\n"))
}

// checkPresent fails if the directory has had this file, and has it no more.
func (d Dir) checkPresent(name string) error {
	if !d.has(name) && slices.Contains(d.inventory(), name) {
		return fmt.Errorf("%s is gone. %s", d.Path(name), remedies[name])
	}
	return nil
}

// CheckLastSeen fails if the directory has had the file [Dir.LastSeen], and has it no more.
func (d Dir) CheckLastSeen() error { return d.checkPresent(lastSeenFile) }

// checkFile says why a file that a backup holds is not as it was written. The secret is checked by the ledger.
func (d Dir) checkFile(name string) error {
	switch filepath.Ext(name) {
	case ".json":
		_, err := ReadJSON(d.Path(name))
		return err
	case privateSuffix:
		return d.checkPrivateKey(name)
	}
	return nil
}

// Problems says which of the files outside the stores are damaged or gone.
func (d Dir) Problems() (problems []error) {
	for _, file := range backedUp {
		problems = append(problems, d.checkPresent(file.Name))
	}
	files, err := d.Files(true)
	for _, file := range files {
		problems = append(problems, d.checkFile(file.Name))
	}
	return slices.DeleteFunc(append(problems, err), func(err error) bool { return err == nil })
}

// CheckFiles says why a backup that holds these files would not be worth having.
func (d Dir) CheckFiles(files []apiv1.BackupFile) (err error) {
	for _, file := range files {
		err = errors.Join(err, d.checkFile(file.Name))
	}
	return err
}
