package hookspool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/transcript"
)

// CallLog has a line "DIGEST-OF-ID KEY" for each of a session's latest calls, or "ID KEY TIME" if the ID is made up.
type CallLog []byte

// callLogBytes holds some thousands of calls.
const callLogBytes = 128 << 10

func (s Spool) callLogPath(session string) string {
	return s.path(sessionsFolder, digest(session)+".calls")
}

// LogCall adds a call to its session's log.
func (s Spool) LogCall(session string, call *transcript.Call) error {
	line := digest(call.ID) + " " + call.Key
	if call.HasMadeUpID() {
		line = fmt.Sprint(call.ID, " ", call.Key, " ", call.Time.UnixNano())
	}
	file, err := os.OpenFile(s.callLogPath(session), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}

// CallLog reads the end of a session's log.
func (s Spool) CallLog(session string) CallLog {
	return textfile.ReadEnd(s.callLogPath(session), callLogBytes)
}

// MadeUpIDs lists the IDs that hooks have made up for a session's calls since a time.
func (s Spool) MadeUpIDs(session string, since time.Time) (ids []transcript.MadeUpID) {
	for endBytes := int64(callLogBytes); ; endBytes *= 8 {
		log, hasEarlier := textfile.ReadEnd(s.callLogPath(session), endBytes), false
		for line := range strings.Lines(string(log)) {
			fields := strings.Fields(line)
			if len(fields) != 3 || !strings.HasPrefix(line, transcript.MadeUpPrefix) {
				continue
			}
			nanoseconds, _ := strconv.ParseInt(fields[2], 10, 64)
			if at := time.Unix(0, nanoseconds); at.Before(since) {
				hasEarlier = true
			} else {
				ids = append(ids, transcript.MadeUpID{ID: fields[0], Key: fields[1], Time: at})
			}
		}
		if hasEarlier || len(ids) == 0 || int64(len(log)) < endBytes {
			slices.SortStableFunc(ids, func(a, b transcript.MadeUpID) int { return a.Time.Compare(b.Time) })
			return ids
		}
		ids = nil
	}
}

// FirstKey returns the key of the first call in the log that has this ID, or "".
func (l CallLog) FirstKey(id string) string {
	_, rest, _ := bytes.Cut(l, []byte(digest(id)+" "))
	key, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(key)
}
