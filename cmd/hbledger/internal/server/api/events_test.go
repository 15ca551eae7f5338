package api_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// An eventsAnswer is what a sender sees of POST /v1/events.
type eventsAnswer struct {
	events.Receipts
	statuses []int // interim ones first
}

// eventPoster returns a service, and a way to post to it as the runtime rt. Headers are names and values in turn.
func eventPoster(t *testing.T) (*servicetest.Running, func(body string, headers ...string) eventsAnswer) {
	s := servicetest.Start(t, service.Options{})
	token := s.Token(events.Sender{Name: "rt", Role: events.Runtime})
	return s, func(body string, headers ...string) (answer eventsAnswer) {
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
			answer.statuses = append(answer.statuses, status)
			return nil
		}})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+"/v1/events", strings.NewReader(body))
		ledgertest.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		for pair := range slices.Chunk(headers, 2) {
			request.Header.Set(pair[0], pair[1])
		}
		response, err := http.DefaultClient.Do(request)
		ledgertest.Must(t, err)
		defer response.Body.Close()
		ledgertest.Must(t, json.NewDecoder(response.Body).Decode(&answer.Receipts))
		answer.statuses = append(answer.statuses, response.StatusCode)
		return answer
	}
}

func binaryModeHeaders(id, eventType, contentType string) []string {
	return []string{"ce-specversion", "1.0", "ce-source", "s", "ce-subject", "r", "ce-id", id, "ce-type", eventType, "Content-Type", contentType}
}

func TestBinaryModeDecodesItsHeaders(t *testing.T) {
	_, post := eventPoster(t)
	for header, want := range map[string]string{"caf%C3%A9%20+1": "café +1", `"a \"b\" %25"`: `a "b" %`, "100%": "100%", `"`: `"`} {
		if got := post("", binaryModeHeaders(header, "x.note", "")...).Receipts.Receipts; len(got) != 1 || got[0].ID != want || got[0].Status != events.Appended {
			t.Errorf("%s: got %+v", header, got)
		}
	}
	if got := post("", binaryModeHeaders("%C0%A0", "x.note", "")...); got.statuses[0] != http.StatusBadRequest {
		t.Errorf("a header that is not UTF-8: %+v", got)
	}
}

func TestBinaryModeTakesAnyData(t *testing.T) {
	s, post := eventPoster(t)
	const effect = `{"type":"readFile"}`
	for id, c := range map[string]struct {
		eventType, contentType, body string
		want                         events.Status
	}{
		"json":        {"huoban.effect.observed", "application/json; charset=utf-8", "\ufeff" + effect + "\r\n", events.Appended},
		"utf-16":      {"huoban.effect.observed", "application/json", "\xff\xfe" + strings.Join(strings.Split(effect, ""), "\x00") + "\x00", events.Appended},
		"more fields": {"huoban.effect.observed", "application/json", effect + `,"seq":9`, events.Rejected},
		"bytes":       {"x.blob", "application/octet-stream", "\x00\x01\xd8", events.Appended},
	} {
		if got := post(c.body, binaryModeHeaders(id, c.eventType, c.contentType)...).Receipts.Receipts; len(got) != 1 || got[0].Status != c.want {
			t.Errorf("%s: got %+v", id, got)
		}
	}
	// The same event in structured mode is a duplicate only if the bytes were kept as they came.
	const blob = `{"data_base64":"AAHY","datacontenttype":"application/octet-stream","id":"bytes","source":"s","specversion":"1.0","subject":"r","type":"x.blob"}`
	if got := post(blob).Receipts.Receipts; got[0].Status != events.Duplicate {
		t.Errorf("got %+v", got)
	}
	if effects := s.Run("rt/r").Status.ObservedSideEffects; len(effects) != 2 {
		t.Errorf("the run has the effects %+v", effects)
	}
}

func TestRejectedBytesGetTheirReceiptAgain(t *testing.T) {
	_, post := eventPoster(t)
	first, again := post(`{"id":"1"`).Receipts.Receipts[0], post(`{"id":"1"`).Receipts.Receipts[0]
	if first.Status != events.Rejected || again.Status != events.Rejected || again.Position != first.Position || again.Code != first.Code {
		t.Errorf("got %+v, then %+v", first, again)
	}
}

func TestOnlyASenderThatAsksGetsTheInterimResponse(t *testing.T) {
	_, post := eventPoster(t)
	headers := binaryModeHeaders("1", "x.note", "")
	if got := post("", headers...).statuses; !slices.Equal(got, []int{http.StatusOK}) {
		t.Errorf("without asking: %v", got)
	}
	if got := post("", append(headers, events.ProgressHeader, "1")...).statuses; !slices.Equal(got, []int{http.StatusProcessing, http.StatusOK}) {
		t.Errorf("on asking: %v", got)
	}
}
