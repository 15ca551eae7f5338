// Package witness submits a ledger's heads to witnesses by C2SP tlog-witness, and keeps their cosignatures.
package witness

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/verify"
)

const (
	submitPath = "/add-checkpoint"
	// maxAnswerBytes holds a dozen cosignatures of the largest type.
	maxAnswerBytes = 64 << 10
)

// Ledger is what heads and proofs come from.
type Ledger interface {
	Head() ([]byte, error)
	ProveConsistency(older, newer uint64) ([]record.Hash, error)
}

var (
	errForked  = errors.New("it has cosigned a head that this ledger does not extend")
	errRefused = errors.New("its operator needs the origin and key that `hbledger key show --note` prints")
)

// aheadError says that the witness has cosigned a larger head than the one submitted.
type aheadError struct{ held, submitted uint64 }

func (e *aheadError) Error() string {
	return fmt.Sprintf("it has cosigned a head of %d records, and this ledger has %d", e.held, e.submitted)
}

var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// submission is one head on its way to one witness.
type submission struct {
	url    string
	key    verify.Witness
	ledger Ledger
	signed []byte
	size   uint64
}

// send returns the head's cosignature. held is the size that the witness is believed to have cosigned last.
func (s submission) send(ctx context.Context, held uint64) (verify.Cosignature, error) {
	if held > s.size {
		held = 0
	}
	// Each conflict tells the size that it holds. Another replica may move that again meanwhile.
	for range 4 {
		status, answer, err := s.post(ctx, held)
		if err != nil {
			return verify.Cosignature{}, err
		}
		switch status {
		case http.StatusOK:
			return s.cosignature(answer)
		case http.StatusConflict:
			size, err := strconv.ParseUint(string(bytes.TrimSpace(answer)), 10, 63)
			switch {
			case held == s.size && (err != nil || size == held): // the same size with another root
				return verify.Cosignature{}, errForked
			case err != nil:
				return verify.Cosignature{}, errors.New("it answered 409 without the size that it holds")
			case size > s.size:
				return verify.Cosignature{}, &aheadError{size, s.size}
			}
			held = size
		case http.StatusUnprocessableEntity:
			return verify.Cosignature{}, errForked
		case http.StatusNotFound:
			return verify.Cosignature{}, fmt.Errorf("it does not know this ledger, or the URL is wrong (404); %w", errRefused)
		case http.StatusForbidden:
			return verify.Cosignature{}, fmt.Errorf("it does not know the key in force (403); %w", errRefused)
		default:
			return verify.Cosignature{}, fmt.Errorf("it answered %d %s", status, http.StatusText(status))
		}
	}
	return verify.Cosignature{}, errors.New("it answered 409 again and again")
}

func (s submission) cosignature(answer []byte) (verify.Cosignature, error) {
	cosignature, err := s.key.Cosignature(slices.Concat(s.signed, answer))
	// An answer with a blank line in it would make the note another one, so the line is checked once more by itself.
	if err == nil {
		_, err = s.key.Cosignature(slices.Concat(s.signed, []byte(cosignature.Line)))
	}
	if err != nil {
		return verify.Cosignature{}, errors.New("its answer holds no valid cosignature under the key that it was added with")
	}
	return cosignature, nil
}

func (s submission) post(ctx context.Context, held uint64) (status int, answer []byte, err error) {
	body := fmt.Appendf(nil, "old %d\n", held)
	if held > 0 {
		proof, err := s.ledger.ProveConsistency(held, s.size)
		if err != nil {
			return 0, nil, err
		}
		for _, hash := range proof {
			body = append(base64.StdEncoding.AppendEncode(body, hash[:]), '\n')
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+submitPath, bytes.NewReader(slices.Concat(body, []byte("\n"), s.signed)))
	if err != nil {
		return 0, nil, err
	}
	response, err := httpClient.Do(request)
	if err == nil {
		defer response.Body.Close()
		answer, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return 0, nil, fmt.Errorf("it does not answer: %w", err)
	}
	return response.StatusCode, answer, nil
}

// parseURL returns a witness's submission prefix. The URL is shown in listings and logs, so it may hold no secret.
func parseURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("a witness's URL starts with https:// or http://, and has no password or query")
	}
	return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), submitPath), nil
}
