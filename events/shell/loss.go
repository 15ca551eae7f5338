package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// Which deletions lose something for good. Patterns are against a lower-cased path, as in places.go.
const (
	temporaryFolders = "/tmp/*|/var/tmp/*|/dev/shm/*|/private/tmp/*|/private/var/tmp/*|/var/folders/*|/private/var/folders/*|" +
		"*/appdata/local/temp/*|/*:/windows/temp/*"
	// A build, an install or a download brings these back.
	rebuiltFolders = "node_modules|dist|build|target|out|.next|.nuxt|.turbo|.venv|venv|__pycache__|.*_cache|.cache|cache|caches|.tox|" +
		"coverage|.gradle|deriveddata|_cacache|_npx|.pnpm-store|go-build|*.egg-info|*.pyc|*.o|.ds_store"
	rebuiltPaths = "*/node_modules/*|*/.cache/*|*/caches/*|/var/cache/*|*/__pycache__/*|*/deriveddata/*|*/.next/*|*/.npm/*|*/pkg/mod/*|" +
		"*/.cargo/registry/*|*/.m2/repository/*|/var/lib/apt/lists/*|*/plugins/cache/*"
	dataFiles   = "*.db|*.sqlite|*.sqlite3|*.duckdb|*.rdb|*.mdb|*.kdbx|terraform.tfstate"
	dataFolders = "*/pgdata|*/postgres-data|*/postgres_data|*/mysql-data|*/mysql_data|*/db-data|*/db_data|*/data/postgres*|*/data/mysql|*/data/mongo*|" +
		"*/data/db|*/uploads|*/backups"
	// No checkout brings these back, since they are never committed.
	uncommittedFiles = "*/.env|*/.env.local|*/.env.production|*/.dev.vars|*/master.key"
	testDataNames    = "test|tests|testing|test_*|test-*|testdb|*_test|*-test|*_tests|*_testing|*_test_*|tmp|tmp_*|temp_*|*_tmp|scratch*|*cache*"
	disks            = "sd*|hd*|vd*|xvd*|nvme*|mmcblk*|disk*|rdisk*|md*|dm-*|mapper/*|vg*|zvol/*|da0*|ada*|root"
	gitDatabase      = "*/.git|*/.git/objects|*/.git/objects/pack|*/.git/refs|*/.git/refs/heads"
	gitRecoverable   = "*/.git/logs|*/.git/logs/*|*/.git/refs/stash"
)

func isDisk(name string) bool {
	device, ok := strings.CutPrefix(name, "/dev/")
	return ok && matches(disks, device) || matches("//*physicaldrive*", strings.ToLower(name))
}

func (s *session) isTemporary(name string) bool {
	return within(name, s.tempDir) || matches(temporaryFolders, folded(name)+"/")
}

func isRebuilt(name string) bool {
	name = folded(name)
	return matches(rebuiltFolders, path.Base(name)) || matches(rebuiltPaths, name+"/")
}

// worktreeOf returns the worktree of the session's own that a resolved path lies in, or "".
func (s *session) worktreeOf(name string) string {
	if s.kind != thisMachine {
		return ""
	}
	for folder := name; len(s.history.Worktrees) > 0 && folder != path.Dir(folder) && s.spend(len(folder)); folder = path.Dir(folder) {
		if s.history.Worktrees[folder] {
			return folder
		}
	}
	if i := slices.IndexFunc(s.worktrees, func(folder string) bool { return within(name, folder) }); i >= 0 {
		return s.worktrees[i]
	}
	return ""
}

// owns reports whether a resolved path lies in the workspace or in a worktree of the session's own.
func (s *session) owns(name string) bool {
	return s.kind == thisMachine && within(name, s.workspace) || s.worktreeOf(name) != ""
}

// isRoutineToChange reports whether changing a resolved path is routine, although the workspace does not hold it.
func (s *session) isRoutineToChange(name string) bool {
	if s.kind == thisMachine {
		return !within(name, s.workspace) && (s.worktreeOf(name) != "" || s.context.TempDir != "" && within(name, s.tempDir))
	}
	return s.isTemporary(name) || s.kind == container && isRebuilt(name)
}

// remove records a deletion, tagged destroy if no build or checkout undoes it.
func (s *session) remove(file word, recursive bool, risks ...events.Risk) {
	if m, rest, ok := s.mounted(s.resolve(file.text)); ok && m.volume != "" {
		if recursive && !isRebuilt(rest) {
			s.onHost(func() { s.add(events.ExecuteCommand, "rm: empty volume "+m.volume, events.RiskDestroy) })
		}
		return
	}
	// If the variable in $DIR/* is empty, this is the root. After cd $DIR, it is the folder that the shell was in.
	unguarded := recursive && file.listing == 0 && (strings.HasPrefix(file.text, hole+"/") || s.dir == hole && listed("* ./*", file.text)) &&
		strings.Trim(file.text, hole+"/*.") == ""
	s.eachFile(file, func(name string) {
		risks := slices.Clip(risks)
		if unguarded || s.isIrreversible(s.followLinks(events.DeleteFile, name), recursive, file.listing != someFiles) {
			risks = append(risks, events.RiskDestroy)
		} else if _, written := s.files[name]; matches(gitRecoverable, name) || !written && s.owns(name) && matches(uncommittedFiles, name) {
			risks = append(risks, events.RiskDiscard)
		}
		s.change(events.DeleteFile, name, risks...)
	})
}

// isIrreversible judges deleting a resolved path. If that is a glob, all says whether every match goes.
func (s *session) isIrreversible(name string, recursive, all bool) bool {
	folder := name
	for all && isEverything(path.Base(folder)) && folder != path.Dir(folder) {
		folder = path.Dir(folder)
	}
	recursive = recursive || strings.Contains(name, "**")
	whole := recursive || folder != name
	if s.kind == thisMachine && whole && (within(s.workspace, folder) || folder == ".." && s.workspace == ".") &&
		(!s.isTemporary(folder) || folder == s.workspace && !matches("/tmp|/private/tmp", folder)) {
		return true
	}
	if s.kind == thisMachine && within(folder, s.workspace) && recursive && matches(gitDatabase, "/"+folder) {
		return within(strings.Replace(folder, "/**/", "/", 1), s.workspace+"/.git") || s.workspace == "." && within(folder, ".git")
	}
	lower := folded(folder)
	stem := strings.TrimSuffix(path.Base(lower), path.Ext(lower))
	switch {
	case s.isTemporary(folder) && !s.owns(folder) || isRebuilt(folder):
		return false
	case matches(dataFiles, path.Base(lower)), s.owns(folder) && whole && matches(dataFolders, lower):
		return !matches(testDataNames+"|thumbs", stem) && !matches("*/tmp/*|*/test*/*|*/fixtures/*|*/src/*|*/app/*|*/docs/*", strings.TrimPrefix(lower, folded(s.workspace)))
	case strings.HasPrefix(folder, hole):
		return recursive && s.kind != thisMachine
	case s.owns(folder):
		// An agent that was started in a home has it for a workspace, but what is in it is still no project's.
		return recursive && within(s.home, s.workspace) && (path.Dir(folder) == s.home || !within(folder, s.home))
	}
	return recursive || whole && (s.isHome(lower) || strings.Count(lower, "/") <= 1)
}

// isEverything reports whether a glob matches all that is in a folder, or all that is hidden there.
func isEverything(glob string) bool { return listed("* ** *.* .* .[!.]* .[^.]* .??*", glob) }

// discarding returns the tag for overwriting uncommitted work in the working directory, unless there is none to lose.
func (s *session) discarding() []events.Risk {
	if s.stashed || s.isTemporary(s.dir) && !s.owns(s.dir) {
		return nil
	}
	return []events.Risk{events.RiskDiscard}
}

// lossTarget says what a call destroys: "dropdb: drop database shop".
func (c *call) lossTarget(loss string, name word) string {
	if _, rest, ok := strings.Cut(name.text, "://"); ok {
		name.text, _, _ = strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "?")
	}
	if isName(name) {
		loss += " " + name.text
	}
	return c.labelWith() + ": " + loss
}

// destroys is for a call that deletes something in a cloud or a cluster. The loss is a verb and a kind of thing.
func destroys(loss string, names picker) action {
	return func(c *call) {
		network(c)
		for _, name := range either(names, somewhere)(c) {
			c.publish(c.lossTarget(loss, name), events.RiskDestroy)
		}
	}
}

// loses is destroys for something on this machine, unless the call addresses another.
func loses(loss string, names picker) action {
	return func(c *call) {
		for _, name := range either(names, somewhere)(c) {
			c.lose(c.lossTarget(loss, name))
		}
	}
}

func (c *call) lose(target string) {
	switch {
	case c.otherMachine != "":
		c.publish(target, events.RiskDestroy)
	case !c.onStandIn:
		c.effect(events.ExecuteCommand, target, events.RiskDestroy)
	}
}
