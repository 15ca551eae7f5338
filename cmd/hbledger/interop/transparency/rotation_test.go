package transparency

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
)

// The service does nothing but rotate, so each kill lands somewhere in a rotation.
func TestKillsDuringRotationsLoseNoKey(t *testing.T) {
	l := newLedger(t)
	first, token := l.file(l.run("key", "show")), l.token("admin")
	random := rand.New(rand.NewPCG(1, 2))
	var confirmed []string
	for range 40 {
		address, kill := l.serve()
		saved := l.run("head")
		if _, err := note.Open([]byte(saved), note.VerifierList(l.verifier())); err != nil {
			t.Fatalf("the head is not signed by the key in force: %v", err)
		}
		if confirmed = append(confirmed, rotate(t, address, token)); slices.Contains(confirmed, "") {
			t.Fatal("the service did not rotate after its restart")
		}
		time.AfterFunc(time.Duration(random.Int64N(int64(60*time.Millisecond))), kill)
		for id := rotate(t, address, token); id != ""; id = rotate(t, address, token) {
			confirmed = append(confirmed, id)
		}
		kill()
		l.run("verify", "--key", first, "--head", l.file(saved))
	}
	l.run("key", "rotate")
	mustContain(t, l.run("key", "list"), confirmed...)
	t.Logf("%d rotations were confirmed", len(confirmed))
}

// rotate returns the new key's id, or nothing if the service is gone.
func rotate(t *testing.T, address, token string) string {
	request, err := http.NewRequest(http.MethodPost, address+"/v1/keys", strings.NewReader("{}"))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	var answer struct {
		Incoming struct{ ID string }
		Error    string
	}
	if _ = json.NewDecoder(response.Body).Decode(&answer); answer.Error != "" {
		t.Fatal(answer.Error)
	}
	return answer.Incoming.ID
}
