package redact

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

func TestASecretIsMaskedInWhatIsInferredFromItsCommand(t *testing.T) {
	for _, c := range []struct{ command, secret, host string }{
		{`curl https://§.collect.example.com/x`, "AKIA" + "ABCDEFGHIJKLMNOP", "REDACTED.collect.example.com"},
		{`curl §.example.com`, "ghp_" + strings.Repeat("aB3", 12), "REDACTED.example.com"},
		{`curl https://§.example.com`, "x7Kq2mVb9RtL4wZc8HnY", "REDACTED.example.com"},
		{`K=§; curl https://$K.example.com`, "AIza" + "SyAbcdefGhijklMnopqr", "REDACTED.example.com"},
		{`P=§; mysql -p$P; curl https://$P.example.com`, "Hunter22", "REDACTED.example.com"},
		{`curl https://bob:p@§/x@example.com/`, "ssw0rd", ""},
	} {
		effects := shell.Classify(strings.ReplaceAll(c.command, "§", c.secret), shell.Context{Dir: "/w"})
		Call(effects)
		recorded, _ := json.Marshal(effects)
		if strings.Contains(strings.ToLower(string(recorded)), strings.ToLower(c.secret)) || !strings.Contains(string(recorded), `"target":"`+c.host) {
			t.Errorf("%s gives %s", c.command, recorded)
		}
	}
}

func TestNoPlaceLeavesItsSecretInAnEffect(t *testing.T) {
	commands := slices.Concat(places, windowsPlaces, savedByWindowsShells)
	for _, c := range editsOfSecretFiles {
		commands = append(commands, strings.ReplaceAll(c[0], "hunter2", "§"))
	}
	for _, command := range commands {
		classifiers := []func(string, shell.Context) []events.Effect{shell.Classify, shell.ClassifyPowerShell}
		if !strings.Contains(command, "'") { // which is no quote to cmd
			classifiers = append(classifiers, shell.ClassifyCmd)
		}
		for _, secret := range []string{"Hunter22", "correcthorse", "Zq8_x-T.4w"} {
			for _, classify := range classifiers {
				effects := classify(strings.ReplaceAll(command, "§", secret), shell.Context{Dir: "/w"})
				Call(effects)
				if recorded := strings.ToLower(fmt.Sprint(effects)); strings.Contains(recorded, strings.ToLower(secret[:7])) {
					t.Errorf("%s gives %s", command, recorded)
				}
			}
		}
	}
}

func TestAPasswordDoesNotHideTheFolderOfTheSameName(t *testing.T) {
	effects := shell.Classify(`PGPASSWORD=myshop1 psql > out`, shell.Context{Dir: "/home/dev/myshop1"})
	Call(effects)
	if recorded, _ := json.Marshal(effects); !strings.Contains(string(recorded), `"/home/dev/myshop1/out"`) {
		t.Errorf("got %s", recorded)
	}
}

func TestHostTargets(t *testing.T) {
	for _, shape := range shapes {
		if token := shape.prefix + strings.Repeat("aB3", 20); Target(events.NetworkAccess, strings.ToLower(token)+".example.com") != "REDACTED.example.com" {
			t.Errorf("%s in lower case: %s", token, Target(events.NetworkAccess, strings.ToLower(token)+".example.com"))
		}
	}
	for _, c := range [][2]string{
		{"https://" + strings.Repeat("0a1b", 10) + ".example.com/a", "https://REDACTED.example.com/a"},
		{strings.Repeat("0a1b", 10) + ".example.com:443", "REDACTED.example.com:443"},
		{"https://bob:hunter2@example.com", "https://bob:[REDACTED]@example.com"},
	} {
		if got := Target(events.NetworkAccess, c[0]); got != c[1] || Target(events.NetworkAccess, got) != got {
			t.Errorf("%s became %s", c[0], got)
		}
	}
	for _, host := range []string{
		"asia-northeast1-docker.pkg.dev", "asiapacificdatacenter.example.com", "sg.storage.example.com", "MyStorageAccount2024.example.com",
		strings.Repeat("0a1b", 8) + ".r2.cloudflarestorage.com", "[::1]:80",
	} {
		if got := Target(events.NetworkAccess, host); got != host {
			t.Errorf("%s became %s", host, got)
		}
	}
}

// Whatever fields the payloads gain, a secret in any of them is masked, and alike in a struct and in JSON.
func TestDataAndEventMaskEveryField(t *testing.T) {
	secret := "ghp_" + strings.Repeat("aB3", 12)
	for _, data := range []events.Data{
		&events.Effect{Risk: []events.Risk{events.Risk(secret)}, Origin: events.Origin{File: secret}},
		&events.RunStarted{Labels: events.Labels{"password": "hunter2", "a": secret}, Objects: []json.RawMessage{[]byte(`{"a":["` + secret + `"]}`)}},
		&events.CheckpointRequested{ArtifactRefs: []events.Ref{events.Ref(secret)}},
		&events.CheckpointDecided{}, &events.CheckpointUsed{}, &events.ConditionReported{}, &events.ArtifactProduced{ContentRef: map[string]string{"token": "hunter2"}},
	} {
		fields := reflect.ValueOf(data).Elem()
		for i := range fields.NumField() {
			if fields.Field(i).Kind() == reflect.String {
				fields.Field(i).SetString("use " + secret)
			}
		}
		asJSON := func() string {
			encoded, err := json.Marshal(map[string]any{"data": data})
			if err != nil {
				t.Fatal(err)
			}
			return string(encoded)
		}
		fromJSON := string(Event([]byte(asJSON())))
		if err := Data(data); err != nil || asJSON() != fromJSON || containsAny(fromJSON, secret, "hunter2") {
			t.Errorf("%T: %v\nData  %s\nEvent %s", data, err, asJSON(), fromJSON)
		}
	}
}

func TestEventChangesOnlyWhatHoldsASecret(t *testing.T) {
	for _, c := range [][2]string{
		{`{ "id":"1", "data": {"target" : "mysql -p§ \"a\"", "n": 1.50, "x": "\u0061"} }`, maskText},
		{`{"data":{"extra":{"list":[{"password":"§"}]}},"vendor":"TOKEN=§"}`, maskText},
		{`{"data":{"target":"cat > f <<EOF\n§\nEOF"}}`, omittedText},
		{`{"data":{"labels":{"password" : "§"}}}`, maskText},
		{`{"data":{"target":"echo § > f"}}`, omittedText},
		{`{"data": TOKEN=§ }`, maskText},
		{`{"data":{"a":"TOKEN=§","a":"TOKEN=§"}}`, maskText},
		{`{"data":{"a":"TOKEN=§", oops "password": "§"`, maskText},
		{`{"subject":"TOKEN=§","data":{"declared":[{"targets":["mysql -p§*"]}],"objects":[{"when":{"targets":["TOKEN=§"]}}]}}`, "hunter2"},
	} {
		check(t, func(s string) string { return string(Event([]byte(s))) }, c[0], "hunter2", c[1])
	}
}

func TestIsMaskOf(t *testing.T) {
	original := `{"seq":1,"target":"curl a.b.example \u0026\u0026 run -p hunter2 -v"}`
	for masked, want := range map[string]bool{
		`{"seq":1,"target":"curl REDACTED.example && run -p [REDACTED] -v"}`: true,
		`{"seq":1,"target":"[OMITTED]"}`:                                     true,
		`{"seq":2,"target":"[OMITTED]"}`:                                     false,
		`{"seq":1,"target":"wget [REDACTED]"}`:                               false,
		`{"seq":1,"target":"curl [REDACTED] -v -v"}`:                         false,
		`{"seq":1,"target":"[REDACTED]","more":1}`:                           false,
	} {
		if IsMaskOf([]byte(masked), []byte(original)) != want || !HasMask([]byte(masked)) {
			t.Errorf("%s: want %v", masked, want)
		}
	}
}

func BenchmarkEvent(b *testing.B) {
	event := []byte(`{"specversion":"1.0","id":"e7","source":"my-runtime","type":"huoban.effect.observed","subject":"docs-42","seq":7,` +
		`"time":"2026-06-23T12:00:00Z","data":{"type":"writeFile","target":"docs/model.mdx","stage":"update-docs"}}`)
	for b.Loop() {
		Event(event)
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"data":{"type":"networkAccess","target":"a://b:c@d","labels":{"token":"x\\"},"declared":[1]}}`)
	f.Fuzz(func(t *testing.T, event string) {
		once := Event([]byte(event))
		if json.Valid([]byte(event)) && !strings.Contains(event, hostMask) && !IsMaskOf(once, []byte(event)) {
			t.Errorf("%q is no mask of %q", once, event)
		}
		if json.Valid([]byte(event)) && (!json.Valid(once) || string(Event(once)) != string(once)) {
			t.Errorf("%q became %q and then %q", event, once, Event(once))
		}
	})
}
