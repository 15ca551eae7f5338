package record_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

var body = record.Body{Sender: events.Sender{Name: "bot", Role: events.Runtime}, Sequence: 300, Bytes: []byte("{}")}

const encodedBody = "\x01\x03bot\x03\x07runtime\x07\x02\xac\x02\x0d\x02{}"

func TestABodyHasOneSpelling(t *testing.T) {
	if got := body.Append(nil); string(got) != encodedBody {
		t.Fatalf("encoded as %q", got)
	}
	for _, good := range []string{encodedBody, encodedBody + "\x0e\x05later"} {
		if got, err := record.ParseBody([]byte(good)); err != nil || !reflect.DeepEqual(got, body) {
			t.Errorf("%q: got %+v, %v", good, got, err)
		}
	}
	for why, bad := range map[string]string{
		"tags out of order": "\x03\x01r\x01\x01b",
		"a tag twice":       "\x01\x01a\x01\x01b",
		"an empty field":    "\x01\x00",
		"a padded length":   "\x01\x81\x00a",
		"a padded number":   "\x07\x02\x81\x00",
		"a zero":            "\x07\x01\x00",
		"a cut field":       "\x01\x05bot",
	} {
		if _, err := record.ParseBody([]byte(bad)); err == nil {
			t.Errorf("accepted %s", why)
		}
	}
	var later *record.VersionError
	if _, err := record.ParseBody([]byte(encodedBody + "\x0f\x05later")); !errors.As(err, &later) {
		t.Errorf("an unknown critical tag gave %v", err)
	}
}

func FuzzRecord(f *testing.F) {
	for _, kind := range []record.Kind{record.KindEvent, record.KindRejected, record.KindSystem} {
		f.Add((&record.Leaf{Kind: kind, Position: 1, Received: -1}).Append(nil), []byte(encodedBody))
	}
	f.Fuzz(func(t *testing.T, leaf, body []byte) {
		r, err := record.Decode(record.Raw{Leaf: leaf, Body: body})
		if err != nil {
			return
		}
		if again := r.Leaf.Append(nil); !bytes.Equal(again, leaf) {
			t.Fatalf("the leaf %x is also spelt %x", leaf, again)
		}
		// A body may be longer by the fields that were skipped.
		if again := r.Body.Append(nil); len(again) >= len(body) && !bytes.Equal(again, body) {
			t.Fatalf("the body %x is also spelt %x", body, again)
		}
	})
}

func FuzzHead(f *testing.F) {
	f.Add([]byte("ledger.test\n3\n47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n\n— ledger.test AAAAAAAA\n"))
	key := record.NewKey(bytes.Repeat([]byte{7}, 32))
	f.Fuzz(func(t *testing.T, signed []byte) {
		if _, err := record.OpenHead(signed, key); err == nil {
			t.Fatal("opened a head that nobody signed")
		}
	})
}
