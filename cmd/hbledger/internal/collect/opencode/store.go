package opencode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/adapter"
	"github.com/huoban-ledger/hbledger/events/redact"
)

const (
	// commandTimeout is for one run of OpenCode, which takes a second or two.
	commandTimeout = 2 * time.Minute
	// maxListBytes holds hundreds of thousands of sessions.
	maxListBytes = 64 << 20
)

// store has OpenCode list and export the sessions in its database.
type store struct{}

// Folder implements [adapter.Store].
func (store) Folder() string {
	home, _ := os.UserHomeDir()
	folder := filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "opencode")
	if adapter.Glob(folder, "opencode*.db") == nil && adapter.Glob(folder, "storage/session") == nil {
		return ""
	}
	return folder
}

var (
	// sessionID keeps what OpenCode printed from being taken for a flag.
	sessionID    = regexp.MustCompile(`^ses\w+$`)
	majorVersion = regexp.MustCompile(`(\d+)\.\d+\.\d+`)
)

// Sessions implements [adapter.Store].
func (store) Sessions(ctx context.Context) (sessions []adapter.StoredSession, err error) {
	version, err := output(ctx, "--version")
	if err != nil {
		return nil, err
	}
	list, export := listVersion2, []string{"session", "export", "--standalone"}
	if found := majorVersion.FindSubmatch(version); found == nil || string(found[1]) == "1" || string(found[1]) == "0" {
		list, export = listVersion1, []string{"export"}
	}
	listed, err := list(ctx)
	for _, item := range listed {
		id := item.Get("id").Str
		if !sessionID.MatchString(id) {
			err = cmp.Or(err, errors.New("OpenCode listed a session without an id"))
			continue
		}
		sessions = append(sessions, adapter.StoredSession{
			ID: id, Changed: adapter.Time(item.Get("updated"), adapter.Time(item.Get("time.updated"), time.Now())),
			Open: func() (io.ReadCloser, error) { return run(ctx, append(slices.Clip(export), id)...) },
		})
	}
	return sessions, err
}

// listVersion1 asks for the ids and times alone. `opencode session list` leaves out other projects and all subagents, so it
// is only for versions that have nothing better.
func listVersion1(ctx context.Context) ([]gjson.Result, error) {
	text, err := output(ctx, "db", "select id, time_updated as updated from session", "--format", "json")
	if err != nil || !gjson.ParseBytes(text).IsArray() {
		text, err = output(ctx, "session", "list", "--format", "json")
		err = cmp.Or(err, errors.New("this version of OpenCode lists only the main sessions of one project"))
	}
	return gjson.ParseBytes(text).Array(), err
}

func listVersion2(ctx context.Context) (all []gjson.Result, err error) {
	const pageSize = 1000
	for query := (url.Values{"limit": {fmt.Sprint(pageSize)}}); ; {
		text, err := output(ctx, "api", "--standalone", "GET", "/api/session?"+query.Encode())
		page := gjson.GetBytes(text, "data")
		if err != nil || !page.IsArray() {
			return all, cmp.Or(err, errors.New("OpenCode's list of sessions has a form that this version does not know"))
		}
		next := gjson.GetBytes(text, "cursor.next").Str
		if all = append(all, page.Array()...); len(page.Array()) == 0 || next == "" || next == query.Get("cursor") {
			return all, nil
		}
		query.Set("cursor", next)
	}
}

func output(ctx context.Context, arguments ...string) ([]byte, error) {
	printed, err := run(ctx, arguments...)
	if err != nil {
		return nil, err
	}
	defer printed.Close()
	return io.ReadAll(io.LimitReader(printed, maxListBytes))
}

// running is held for writing by a run that must be the only one.
var running sync.RWMutex

// run returns what OpenCode prints. Several that run at once may find the database locked, so one that fails runs again, alone.
func run(ctx context.Context, arguments ...string) (io.ReadCloser, error) {
	running.RLock()
	printed, err := runOnce(ctx, arguments)
	running.RUnlock()
	if _, exited := errors.AsType[*exec.ExitError](err); exited && ctx.Err() == nil {
		running.Lock()
		defer running.Unlock()
		return runOnce(ctx, arguments)
	}
	return printed, err
}

// runOnce has OpenCode print to a file, because it may exit before a pipe has taken all. It runs in an empty folder, so that it
// loads nothing of a project's.
func runOnce(ctx context.Context, arguments []string) (io.ReadCloser, error) {
	path, err := findProgram()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "hbledger-opencode-")
	if err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(folder, "output"))
	printed := temporary{file, folder}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, commandTimeout)
		defer cancel()
		var complaint bytes.Buffer
		cmd := exec.CommandContext(ctx, path, arguments...)
		cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = folder, file, &complaint, time.Second
		cmd.Env = append(os.Environ(), "OPENCODE_PURE=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "NO_COLOR=1")
		// It begins to install its plugins' dependencies, and exits with their lock held. Among the user's own state, that
		// lock would hold up the next OpenCode for a minute.
		cmd.Env = append(cmd.Env, "XDG_STATE_HOME="+folder, "npm_config_offline=true")
		if err = cmd.Run(); err != nil {
			said := bytes.TrimSpace(complaint.Bytes())
			err = fmt.Errorf("`opencode %s` failed: %w, after it said %.200q", arguments[0], err, redact.Text(string(said[bytes.LastIndexByte(said, '\n')+1:])))
		}
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = printed.Close()
		return nil, err
	}
	return printed, nil
}

// findProgram also looks where OpenCode's installer puts it.
func findProgram() (string, error) {
	home, _ := os.UserHomeDir()
	for _, name := range []string{program, filepath.Join(home, ".opencode", "bin", program)} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("the program opencode, which must export them, is not on PATH")
}

// temporary is a file that goes with its folder when it is closed.
type temporary struct {
	*os.File
	folder string
}

func (t temporary) Close() error { return errors.Join(t.File.Close(), os.RemoveAll(t.folder)) }
