package adapter

import (
	"cmp"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// Extend makes a session's span include at.
func Extend(session *transcript.Session, at time.Time) {
	if session.Start.IsZero() {
		session.Start = at
	}
	if at.After(session.End) {
		session.End = at
	}
}

// Label gives a session a label, unless it has one by that key.
func Label(session *transcript.Session, key, value string) {
	if value != "" && session.Labels[key] == "" {
		session.Labels[key] = Name(value)
	}
}

// Stem returns a file's name without folder and extension. Runtimes name a transcript after its session, so it
// stands in for an ID that is lost.
func Stem(file transcript.File) string {
	base := file.Name[strings.LastIndexAny(file.Name, `/\`)+1:]
	return cmp.Or(strings.TrimSuffix(base, ".jsonl"), "unnamed")
}
