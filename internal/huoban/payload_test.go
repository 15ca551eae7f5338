package huoban

import "testing"

func TestPayload(t *testing.T) {
	got, err := Payload([]byte(`{"spec": {"trust": {}, "z": 1.0, "é": "<\u0041>", "a": {"trust": 1e3}}, "kind": "Skill"}`))
	if want := `{"kind":"Skill","spec":{"a":{"trust":1000},"z":1,"é":"<A>"}}`; err != nil || string(got) != want {
		t.Fatalf("got %s, %v, want %s", got, err, want)
	}
}
