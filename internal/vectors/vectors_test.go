// Package vectors holds the code against the frozen vectors in testdata/vectors, and against docs/format.md.
package vectors

import (
	"bytes"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/events"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

var add = flag.Bool("add", false, "write new cases to the vectors; what is there must not change")

const (
	ledgersPath   = "../../testdata/vectors/ledgers.json"
	admissionPath = "../../testdata/vectors/admission.json"
	formatPage    = "../../docs/format.md"
)

type ledgers struct {
	Records map[string]stored `json:"records"`
	Cases   []ledgerCase      `json:"cases"`
}

type stored struct {
	Leaf hexBytes `json:"leaf"`
	Salt hexBytes `json:"salt,omitzero"`
	Body hexBytes `json:"body,omitzero"`
}

type ledgerCase struct {
	Name      string   `json:"name"`
	Records   string   `json:"records"`
	Head      string   `json:"head"`
	SavedHead string   `json:"savedHead,omitempty"`
	Key       hexBytes `json:"key"`
	Verdict   string   `json:"verdict"`
	Position  *uint64  `json:"position,omitzero"`
	// These are set where checking admission finds another fault.
	DeepVerdict  string  `json:"deepVerdict,omitempty"`
	DeepPosition *uint64 `json:"deepPosition,omitzero"`
}

type hexBytes []byte

func (b hexBytes) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, b), nil }

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

// raw cuts or pads a salt to its 16 bytes, since package record can be given no other.
func (s stored) raw() record.Raw {
	raw := record.Raw{Leaf: s.Leaf, Body: s.Body}
	copy(raw.Salt[:], s.Salt)
	return raw
}

func read[T any](t *testing.T, path string) (value T) {
	t.Helper()
	content, err := os.ReadFile(path)
	lt.Must(t, err)
	lt.Must(t, json.Unmarshal(content, &value, json.RejectUnknownMembers(true)))
	return value
}

func encode(t *testing.T, value any) []byte {
	content, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent(" "))
	lt.Must(t, err)
	return append(content, '\n')
}

func TestTheLedgerStillWritesTheFrozenBytes(t *testing.T) {
	built := build(t)
	if *add {
		lt.Must(t, os.WriteFile(ledgersPath, encode(t, built), 0o644))
	}
	if !bytes.Equal(encode(t, built), encode(t, read[ledgers](t, ledgersPath))) {
		t.Fatal("the same stream now gives other bytes than the frozen ones, so ledgers in use would fork")
	}
}

func TestEachLedgerGetsItsVerdict(t *testing.T) {
	vectors := read[ledgers](t, ledgersPath)
	for _, c := range vectors.Cases {
		var records []record.Raw
		for name := range strings.FieldsSeq(c.Records) {
			records = append(records, vectors.Records[name].raw())
		}
		options := verify.LedgerOptions{Head: []byte(c.Head), Key: []byte(c.Key)}
		if c.SavedHead != "" {
			options.SavedHead = []byte(c.SavedHead)
		}
		for _, options.Admission = range []bool{false, true} {
			_, err := verify.Ledger(func(yield func([]record.Raw, error) bool) { yield(records, nil) }, options)
			verdict, position := c.Verdict, c.Position
			if options.Admission && c.DeepVerdict != "" {
				verdict, position = c.DeepVerdict, c.DeepPosition
			}
			if got, at := verdictOf(err); got != verdict || !reflect.DeepEqual(at, position) {
				t.Errorf("%s (admission: %t): want %s, got %#v", c.Name, options.Admission, verdict, err)
			}
		}
	}
}

func verdictOf(err error) (verdict string, position *uint64) {
	var fault *verify.Fault
	switch {
	case errors.As(err, &fault):
		return string(fault.Cause), fault.Position
	case err != nil:
		return refused, nil
	}
	return ok, nil
}

// The limit is the JSON library's. No vector is this deep and readable, because few other libraries could pass it.
func TestTheDeepestActIsReadable(t *testing.T) {
	_, err := record.ParseAct([]byte(nestedRules(deepestAct)))
	lt.Must(t, err)
}

func TestEachEventGetsItsAdmission(t *testing.T) {
	type admissionCase struct {
		Name   string      `json:"name"`
		Sender string      `json:"sender"`
		Role   events.Role `json:"role"`
		Text   string      `json:"text"`
		Hex    hexBytes    `json:"hex"`
		Code   events.Code `json:"code"`
		Run    string      `json:"run"`
	}
	for _, c := range read[[]admissionCase](t, admissionPath) {
		got := record.Admit(events.Sender{Name: c.Sender, Role: c.Role}, append(c.Hex, c.Text...))
		var code events.Code
		if got.Rejection != nil {
			code = got.Rejection.Code
		}
		if code != c.Code || got.Run != c.Run {
			t.Errorf("%s: got %q in the run %q, want %q in %q", c.Name, code, got.Run, c.Code, c.Run)
		}
	}
}

func TestThePageShowsTheWorkedRecord(t *testing.T) {
	vectors := read[ledgers](t, ledgersPath)
	raw := vectors.Records["03"].raw()
	r, err := record.Decode(raw)
	lt.Must(t, err)
	page, err := os.ReadFile(formatPage)
	lt.Must(t, err)
	shown := strings.Join(strings.Fields(string(page)), " ")

	want := []string{
		string(r.Bytes),
		"fields " + hex.EncodeToString(bytes.TrimSuffix(raw.Body, r.Bytes)),
		fmt.Sprintf("salt %x", raw.Salt),
		fmt.Sprintf("version, kind %x", raw.Leaf[:2]),
		fmt.Sprintf("position %016x", r.Position),
		fmt.Sprintf("received %016x", r.Received),
		"previous " + r.Previous.String(),
		"run key " + record.RunKey("bot/docs").String(),
		fmt.Sprintf("index %016x", r.Index),
		"run previous " + r.RunPrevious.String(),
		"body digest " + record.BodyDigest(raw.Salt, raw.Body).String(),
		"leaf hash " + r.Hash.String(),
		fmt.Sprintf("public key %x", lt.Key(0).Public),
		strings.Join(strings.Fields(vectors.Cases[1].SavedHead), " "),
	}
	for _, line := range want {
		if !strings.Contains(shown, line) {
			t.Errorf("the page lacks: %s", line)
		}
	}
}
