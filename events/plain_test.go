package events

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

var plainEffects = []string{
	`{"specversion":"1.0","id":"e7","source":"my-runtime","type":"huoban.effect.observed","subject":"docs-42","seq":7,"time":"2026-06-23T12:00:00.123456Z",` +
		`"data":{"type":"writeFile","target":"docs/model.mdx","stage":"s","uses":"u","call":"c","tool":"t","agent":"a","outcome":"failed","basis":"inferred","origin":{"file":"f","line":3}}}`,
	`{"specversion":"1.0","id":"e","source":"s","type":"huoban.effect.observed","subject":"r",` +
		`"data":{"type":"publishRemote","risk":["force", "routine"],"program":"git","machine":"m","branch":"b","callDigest":"d","commit":"abc1234"}}`,
	`{"data": {"target": "echo \"é\u00e9\ud83d\ude00\n\"", "type": "x"}, "datacontenttype": "application/json", "type": "huoban.effect.observed", ` +
		`"subject": "r", "source": "s", "id": "1", "time": "2026-06-23T12:00:00+02:00", "specversion": "1.0"}`,
}

func agreesWithTheDecoder(t *testing.T, raw []byte) {
	got, ok := parsePlainEffect(raw)
	if !ok {
		return
	}
	if want, err := decodeEvent(raw); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q is read as %+v %+v, but decoded as %+v %+v, %v", raw, got, got.Data, want, want.Data, err)
	}
}

// Every seed is tried with each byte dropped or replaced, with each tail cut, and with each member repeated.
func TestPlainEffectsAreReadAsTheDecoderReadsThem(t *testing.T) {
	for _, seed := range plainEffects {
		if _, ok := parsePlainEffect([]byte(seed)); !ok {
			t.Errorf("declined %s", seed)
		}
		for i := range len(seed) {
			agreesWithTheDecoder(t, []byte(seed[:i]))
			for _, other := range []string{"", " ", "0", "-", ".", "e", `"`, `\`, ",", "}", "{", "\x00", "\x7f", "\xff", "\t"} {
				agreesWithTheDecoder(t, []byte(seed[:i]+other+seed[i+1:]))
				agreesWithTheDecoder(t, []byte(seed[:i]+other+seed[i:]))
			}
		}
		for member := range bytes.SplitSeq([]byte(seed), []byte(",")) {
			agreesWithTheDecoder(t, bytes.Replace([]byte(seed), member, bytes.Join([][]byte{member, member[bytes.LastIndexByte(member, '{')+1:]}, []byte(",")), 1))
		}
	}
}

func FuzzPlainEffect(f *testing.F) {
	for _, seed := range plainEffects {
		f.Add([]byte(seed))
	}
	f.Fuzz(agreesWithTheDecoder)
}

func BenchmarkParse(b *testing.B) {
	raw := []byte(plainEffects[0])
	for name, read := range map[string]func([]byte) (Event, *Error){"plain": parse, "decoder": decodeEvent} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := read(raw); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestSimpleLengthStopsAtEveryOtherByteInEveryPlace(t *testing.T) {
	for c := range 256 {
		simple := ' ' <= c && c <= '~' && c != '"' && c != '\\'
		for _, filler := range []string{" ", "!", "#", "]", "~"} {
			for place := range 19 {
				text, want := []byte(strings.Repeat(filler, 19)), place
				if text[place] = byte(c); simple {
					want = len(text)
				}
				if got := simpleLength(text); got != want {
					t.Fatalf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}
