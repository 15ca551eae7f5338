package main

import (
	"context"
	"maps"
	"net/url"
	"strconv"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/projections"
)

// pageLines is how many rows a list shows as text, unless --limit says otherwise.
const pageLines = 50

// asksForErased reports whether a list is to show erased runs and their findings. Under a retention period they soon
// outnumber the rest, and nothing can be done about them.
func asksForErased(query url.Values) bool {
	return query.Get("run") != "" || query.Get("phase") == projections.PhaseErased || query.Get("state") == string(projections.StateErased)
}

// readPage fills the query's limit with the items that are to be listed, and counts the erased ones that it passed over.
func readPage[T any](ctx context.Context, s session, route string, query url.Values, isErased func(T) bool) (page apiv1.List[T], erased int, err error) {
	const mostAtOnce = 4096
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil {
		return page, 0, err
	}
	listErased := asksForErased(query)
	query = maps.Clone(query)
	for ask := limit; ; {
		query.Set("limit", strconv.Itoa(ask))
		var part apiv1.List[T]
		if err := s.Get(ctx, client.Path(query, route), &part); err != nil {
			return page, 0, err
		}
		var kept []T
		used := 0
		for ; used < len(part.Items) && len(page.Items)+len(kept) < limit; used++ {
			if listErased || !isErased(part.Items[used]) {
				kept = append(kept, part.Items[used])
			}
		}
		if used < len(part.Items) { // only the end of an answer has a cursor
			ask = used
			continue
		}
		page.Items, page.Next, erased = append(page.Items, kept...), part.Next, erased+used-len(kept)
		if len(page.Items) == limit || page.Next == "" {
			return page, erased, nil
		}
		query.Set("after", page.Next)
		ask = min(2*ask, mostAtOnce)
	}
}

func (a *app) printNext(cursor string) {
	if cursor != "" {
		a.out.Line("There are more: add --after %s", cursor)
	}
}
