package shell

// maxRemembered bounds each kind of thing in a [History]. Past it, a later command is read as if it were the first.
const maxRemembered = 256

// History remembers what earlier commands left behind that changes the meaning of later ones. The zero value is
// ready. It holds names and no secret's value, and can be kept as JSON; only this package reads its fields.
type History struct {
	Worktrees map[string]bool     `json:"worktrees,omitempty"`
	Branches  map[string]checkout `json:"branches,omitempty"` // by the folder of the repository or worktree
	Made      map[string]bool     `json:"made,omitempty"`     // the branches that commands created
	Remotes   map[string]remote   `json:"remotes,omitempty"`  // those that commands set, by name
	Files     map[string]origin   `json:"files,omitempty"`    // by path
}

// A checkout is a branch that a command switched to. It holds until the sender reports another than it did then.
type checkout struct {
	Branch   string `json:"branch,omitempty"`
	Reported string `json:"reported,omitempty"`
}

type remote struct {
	Address string `json:"address,omitempty"` // without credentials
	Own     bool   `json:"own,omitempty"`
}

// An origin is where a file's contents came from. Their text may have changed since.
type origin struct {
	Downloaded bool   `json:"downloaded,omitempty"`
	Bulk       bool   `json:"bulk,omitempty"`
	Secret     string `json:"secret,omitempty"` // the name of the secret that it is a copy of
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	if _, ok := (*m)[key]; ok || len(*m) < maxRemembered {
		(*m)[key] = value
	}
}

func (s *session) remember(name string, held word) {
	if s.kind != thisMachine {
		return
	}
	from := origin{Downloaded: held.isDownload(), Bulk: held.bulk}
	if names := s.secretNames(held); len(names) > 0 && !s.holdsSecret(name) {
		from.Secret = names[0]
	}
	if from == (origin{}) {
		delete(s.history.Files, name)
	} else {
		put(&s.history.Files, name, from)
	}
}

// recall returns what earlier commands left in a file.
func (s *session) recall(name string) (word, bool) {
	from, ok := s.history.Files[name]
	return word{text: hole, downloaded: from.Downloaded, bulk: from.Bulk, secret: from.Secret}, ok && s.kind == thisMachine
}
