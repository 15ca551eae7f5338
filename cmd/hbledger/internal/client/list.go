package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Items yields the items of a list as they arrive, and ends after an error. If request is set, it is posted. The
// answer's other fields are read into rest, if that is set.
func Items[T any](ctx context.Context, c *Client, path string, request, rest any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		method := http.MethodGet
		if request != nil {
			method = http.MethodPost
		}
		body, err := c.Open(ctx, method, path, request)
		if err == nil {
			defer body.Close()
			if err = readList(jsontext.NewDecoder(body), func(item T) bool { return yield(item, nil) }, rest); err != nil {
				err = fmt.Errorf("reading the service's answer: %w", err)
			}
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}

func readList[T any](decoder *jsontext.Decoder, visit func(T) bool, rest any) error {
	for range 3 { // {, "items" and [
		if _, err := decoder.ReadToken(); err != nil {
			return err
		}
	}
	for decoder.PeekKind() != ']' {
		var item T
		if err := json.UnmarshalDecode(decoder, &item); err != nil || !visit(item) {
			return err
		}
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	fields := map[string]jsontext.Value{}
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		} else if token.Kind() == '}' {
			break
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		fields[name] = value.Clone()
	}
	data, err := json.Marshal(fields)
	if err != nil || rest == nil {
		return err
	}
	return json.Unmarshal(data, rest)
}
