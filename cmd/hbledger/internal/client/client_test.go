package client_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"testing"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

func TestPagesAreFullAndLoseNothingHoweverManyRowsAreErased(t *testing.T) {
	const rows = 7
	c, stop := client.InProcess(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var list apiv1.List[int]
		next, _ := strconv.Atoi(r.FormValue("after"))
		for limit, _ := strconv.Atoi(r.FormValue("limit")); next < rows && len(list.Items) < limit; next++ {
			list.Items = append(list.Items, next)
		}
		if next < rows {
			list.Next = strconv.Itoa(next)
		}
		if err := json.NewEncoder(w).Encode(list); err != nil {
			t.Error(err)
		}
	}), "")
	defer stop()
	for erasedRows := range 1 << rows {
		isErased := func(row int) bool { return erasedRows>>row&1 == 1 }
		var got []int
		passed := 0
		for query := (url.Values{"limit": {"2"}}); ; {
			page, erased, err := client.Page(t.Context(), c, "runs", query, isErased)
			lt.Must(t, err)
			if got, passed = append(got, page.Items...), passed+erased; page.Next == "" {
				break
			} else if len(page.Items) != 2 {
				t.Fatalf("with %07b erased, a page before the last is %v", erasedRows, page.Items)
			}
			query.Set("after", page.Next)
		}
		if want := slices.DeleteFunc([]int{0, 1, 2, 3, 4, 5, 6}, isErased); !slices.Equal(got, want) || passed != rows-len(want) {
			t.Errorf("with %07b erased: got %v and passed over %d, want %v", erasedRows, got, passed, want)
		}
	}
}
