package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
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
	for decoder.PeekKind() != '}' {
		var name string
		var value jsontext.Value
		if err := cmp.Or(json.UnmarshalDecode(decoder, &name), json.UnmarshalDecode(decoder, &value)); err != nil {
			return err
		}
		fields[name] = value
	}
	data, err := json.Marshal(fields)
	if err != nil || rest == nil {
		return err
	}
	return json.Unmarshal(data, rest)
}

// Page fills the query's limit with the items that skip leaves, and counts the others that it passed.
func Page[T any](ctx context.Context, c *Client, route string, query url.Values, skip func(T) bool) (page apiv1.List[T], skipped int, err error) {
	const mostAtOnce = 4096
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil {
		return page, 0, err
	}
	query = maps.Clone(query)
	for ask := limit; ; {
		query.Set("limit", strconv.Itoa(ask))
		var part apiv1.List[T]
		if err := c.Get(ctx, Path(query, route), &part); err != nil {
			return page, 0, err
		}
		var kept []T
		used := 0
		for ; used < len(part.Items) && len(page.Items)+len(kept) < limit; used++ {
			if !skip(part.Items[used]) {
				kept = append(kept, part.Items[used])
			}
		}
		if used < len(part.Items) { // only the end of an answer has a cursor
			ask = used
			continue
		}
		page.Items, page.Next, skipped = append(page.Items, kept...), part.Next, skipped+used-len(kept)
		if len(page.Items) == limit || page.Next == "" {
			return page, skipped, nil
		}
		query.Set("after", page.Next)
		ask = min(2*ask, mostAtOnce)
	}
}
