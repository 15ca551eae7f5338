package sdk

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	defaultSpoolBytes = 256 << 20 // about 700,000 ordinary events
	minSpoolBytes     = 4 << 10
	maxSourceBytes    = 256
)

// Options configure a [Client]. The zero value takes all it needs from the environment.
type Options struct {
	// Server is the service's URL: http://, https://, nats:// or tls://. The default is $HBLEDGER_SERVER, or else
	// http://127.0.0.1:7480. For a NATS cluster of your own, give the runtime's name and separate the servers with
	// commas: tls://NAME@a:4222,tls://b:4222.
	Server string
	// Token is what `hbledger identity add NAME --role runtime` printed. The default is $HBLEDGER_TOKEN.
	Token string
	// TLS sets the authorities to trust, or a client certificate. Nil means the system's authorities.
	TLS *tls.Config

	// Spool is the folder that keeps events until their receipts. One client at a time may use it, and always as the
	// same runtime. The default is $HBLEDGER_SPOOL, or else a folder in the user's state directory that is named
	// after this program and its token.
	Spool string
	// SpoolBytes limits the events that await receipts. The default is 256 MiB.
	SpoolBytes int64
	// Sync makes accepted events survive a power loss or a crash of the operating system, for one fsync each.
	Sync bool
	// InMemory does without a spool on disk. Events without receipts are then lost with the process.
	InMemory bool

	// Source begins the CloudEvents source of every event. The default is "sdk".
	Source string
	// OnError, if set, hears of trouble in the background as it happens: failed attempts to deliver, which are
	// retried, and all that [Client.Flush] reports. Delivery waits for it, so it must not call Flush or Close.
	OnError func(error)
}

// complete fills in the defaults and checks the result.
func (o *Options) complete() (err error) {
	o.Server = strings.TrimSpace(cmp.Or(o.Server, os.Getenv("HBLEDGER_SERVER"), "http://127.0.0.1:7480"))
	o.Token = strings.TrimSpace(cmp.Or(o.Token, os.Getenv("HBLEDGER_TOKEN")))
	o.SpoolBytes = cmp.Or(o.SpoolBytes, defaultSpoolBytes)
	o.Source = cmp.Or(o.Source, "sdk")
	if o.OnError == nil {
		o.OnError = func(error) {}
	}
	switch {
	case o.Token == "":
		return errors.New("no token: set HBLEDGER_TOKEN or Options.Token to the one that `hbledger identity add NAME --role runtime` prints")
	case strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the token holds a space or another character that no token has")
	case o.SpoolBytes < minSpoolBytes:
		return fmt.Errorf("the spool's limit of %d bytes is below the least, %d", o.SpoolBytes, minSpoolBytes)
	case len(o.Source) > maxSourceBytes:
		return fmt.Errorf("the source may have at most %d bytes", maxSourceBytes)
	case o.InMemory && (o.Spool != "" || o.Sync):
		return errors.New("the option InMemory excludes Spool and Sync")
	case o.InMemory:
		return nil
	}
	if o.Spool = cmp.Or(o.Spool, os.Getenv("HBLEDGER_SPOOL")); o.Spool == "" {
		o.Spool, err = defaultSpool(o.Token)
	}
	return err
}

// defaultSpool depends on the token, so that one runtime's events are never sent as another's.
func defaultSpool(token string) (string, error) {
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
