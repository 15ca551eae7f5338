package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// backedUp are the files that cannot be derived from the ledger, apart from keys.
var backedUp = []apiv1.BackupFile{
	{Name: secretFile, Secret: "the salts' secret, which tests guesses at erased records, and on a cluster gives the service's login"},
	{Name: identitiesFile, Secret: "the hashes of senders' tokens, but no token"},
	{Name: witnessesFile, Secret: ""},
	{Name: webhooksFile, Secret: "the webhooks' URLs, and the secrets that sign their deliveries"},
}

// IsBackedUp reports whether [Dir.Files] could list a file of this name.
func IsBackedUp(name string) bool {
	return slices.ContainsFunc(backedUp, func(f apiv1.BackupFile) bool { return f.Name == name }) || regexp.MustCompile(`^`+keysDir+`/[\w-]+\.\w+$`).MatchString(name)
}

// Files lists what a backup must hold beside the ledger's store. Without keys it has nothing that signs: no private
// key, and no webhooks.
func (d Dir) Files(withKeys bool) ([]apiv1.BackupFile, error) {
	files := slices.DeleteFunc(slices.Clone(backedUp), func(f apiv1.BackupFile) bool { return !d.has(f.Name) || !withKeys && f.Name == webhooksFile })
	entries, err := os.ReadDir(d.Path(keysDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		file := apiv1.BackupFile{Name: path.Join(keysDir, entry.Name())}
		if path.Ext(file.Name) != referenceSuffix {
			file.Secret = "a private signing key, unencrypted, with which another history can be signed"
		}
		if IsBackedUp(file.Name) && (withKeys || file.Secret == "") {
			files = append(files, file)
		}
	}
	return files, nil
}
