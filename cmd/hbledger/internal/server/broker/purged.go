package broker

import (
	"io/fs"
	"os"

	"github.com/nats-io/nats-server/v2/server"
)

// BlockBytes is how many bytes of messages may share a file. A trim that ends inside a file leaves it as it is, unless
// the stream is then empty.
const BlockBytes = server.FileStoreMaxBlkSize

// Purging reports whether the embedded server in dir has yet to delete the files of a trim that emptied the stream. It
// does so in the background, and its shutdown does not wait for that.
func Purging(dir string) bool {
	found, _ := fs.Glob(os.DirFS(dir), server.JetStreamStoreDir+"/*/streams/"+streamName+"/__msgs__") // the pattern is valid
	return len(found) > 0
}
