package projections

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/starter"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func objectYAML(kind, spec string) string {
	return "apiVersion: huoban.dev/v1alpha1\nkind: " + kind + "\nmetadata: {name: o}\nspec:\n" + spec
}

func TestAFaultRefusesARulesFile(t *testing.T) {
	rule := func(lines string) string { return objectYAML("Policy", "  rules:\n    - effect: deny\n      "+lines) }
	for text, want := range map[string]string{
		rule("when:\n        sideEffects:\n          - readFile\n          - writeFiles"): `line 10: Policy "o": unknown side effect "writeFiles"; did you mean "writeFile"?`,
		rule("when:\n        sideEffects: [publish]"):                                     `line 8: Policy "o": unknown side effect "publish"; did you mean "publishRemote"?`,
		rule("when:\n        risk: [skiphook]"):                                           `line 8: Policy "o": unknown risk tag "skiphook"; did you mean "skipHooks"?`,
		rule("when:\n        target: [a]"):                                                `line 8: Policy "o": unknown key "target"; did you mean "targets"?`,
		rule("when:\n        targets: a"):                                                 `line 8: Policy "o": spec.rules.0.when.targets must be a list`,
		rule("when:\n        sideEffects:"):                                               `line 8: Policy "o": sideEffects has no value`,
		rule("when:\n        sideEffects: []"):                                            `line 8: Policy "o": sideEffects is an empty list, so the rule matches nothing`,
		rule("when: {capabilities: [ ]}"):                                                 `line 7: Policy "o": capabilities is an empty list`,
		rule("when: {targets: []}"):                                                       `line 7: Policy "o": targets is an empty list`,
		rule("when: {risk: []}"):                                                          `line 7: Policy "o": risk is an empty list`,
		rule("when: {targets: [a, '']}"):                                                  `line 7: Policy "o": an empty glob matches no target`,
		rule("when: {sideEffects: [{type: readFile, targets: []}]}"):                      `line 7: Policy "o": the entry for readFile lists no target`,
		rule("when:"): `line 7: Policy "o": when has no value; give it a mapping`,
		rule("when: {sideEffects: [networkAccess], targets: ['a.example:443']}"):               `did you mean "a.example"?`,
		rule("when: {sideEffects: [networkAccess], targets: ['*.example/*']}"):                 `did you mean "*.example"?`,
		rule("when: {sideEffects: [readFile, {type: networkAccess, targets: [a.example/x]}]}"): `did you mean "a.example"?`,
		rule("match: {risk: [force]}"):                                                                   `line 7: Policy "o": unknown key "match"`,
		rule("when: {sideEffects: [readFile]}\n      targets: [a]"):                                      `line 8: Policy "o": targets belongs under when`,
		objectYAML("Policy", "rules: [{effect: deny}]"):                                                  `line 5: Policy "o": rules belongs under spec`,
		objectYAML("Policy", "  defaults:\n  unknownSideEffect: deny"):                                   `line 6: Policy "o": unknownSideEffect belongs under defaults`,
		objectYAML("Skill", "  sideEffects:\n  declared: [readFile]"):                                    `line 6: Skill "o": declared belongs under sideEffects`,
		rule("indepedent: true"):                                                                         `line 7: Policy "o": unknown key "indepedent"; did you mean "independent"?`,
		rule("independent: yes"):                                                                         `line 7: Policy "o": spec.rules.0.independent must be true or false`,
		rule("when: {sideEffects: [readFile], targets: ['[a']}"):                                         `line 7: Policy "o": the glob "[a" has a bracket`,
		rule("when: {sideEffects: [networkAccess], targets: ['https://a.example/*']}"):                   `did you mean "a.example"?`,
		objectYAML("Policy", "  rules: [{effect: requireAproval}]"):                                      `line 5: Policy "o": unknown effect "requireAproval"; did you mean "requireApproval"?`,
		objectYAML("Policy", "  rules: [{when: {}}]"):                                                    `line 5: Policy "o": a rule needs an effect`,
		objectYAML("Policy", "  rule: []"):                                                               `line 5: Policy "o": unknown key "rule"; did you mean "rules"?`,
		objectYAML("Skill", "  sideEffects:\n    declared: [{type: readFile, target: a}]"):               `line 6: Skill "o": unknown key "target"; did you mean "targets"?`,
		objectYAML("Trust", "  sandbox: {netwrk: deny}"):                                                 `line 5: Trust "o": unknown key "netwrk"; did you mean "network"?`,
		objectYAML("Trust", "  level: trustd"):                                                           `line 5: Trust "o": unknown level "trustd"; did you mean "trusted"?`,
		objectYAML("Key", "  publicKey: abc"):                                                            `line 5: Key "o": publicKey must be a key in PEM`,
		objectYAML("Key", `  publicKey: "-----BEGIN PRIVATE KEY-----\nAA==\n-----END PRIVATE KEY-----"`): "holds a private key",
		objectYAML("Polcy", "  rules: []"):                                                               `line 2: unknown kind "Polcy"; did you mean "Policy"?`,
		objectYAML("Flow", "  stages: []"):                                                               `line 2: Flow "o": rules are made of`,
		objectYAML("Skill", "  {}") + "\n---\n" + objectYAML("Skill", "  {}"):                            `line 9: Skill "o": an earlier one has this name`,
		"# nothing\n---\n": "the file holds no Policy",
	} {
		if _, err := ReadRules(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave: %v\nwant: %s", text, err, want)
		}
	}
}

func TestGlobsThatMatchAHostAreTaken(t *testing.T) {
	for glob, target := range map[string]string{"a.example/**": "a.example:443", "**/a.example": "a.example", "::1": "[::1]:80", "[fe80::1]": "fe80::1", "{a,b}.example": "b.example"} {
		rules := rulesOf(t, parseShort("{kind: Policy, name: p, spec: {rules: [{effect: deny, when: {sideEffects: [networkAccess], targets: ['"+glob+"']}}]}}"))
		if v := NewRun("", rules).Check(events.Effect{Type: events.NetworkAccess, Target: target}, noon); v.Policy != Deny {
			t.Errorf("%s does not match %s", glob, target)
		}
	}
}

func TestAMessageSaysWhyAnEffectWithNoTargetMatched(t *testing.T) {
	run := NewRun("", rulesOf(t, parseShort(`{kind: Policy, name: p, spec: {rules: [
		{effect: deny, when: {sideEffects: [writeFile], targets: [a]}}, {effect: deny, when: {sideEffects: [deleteFile]}},
		{effect: requireApproval, when: {sideEffects: [{type: readFile, targets: [a]}]}}]}}`)))
	for _, c := range []struct {
		effect events.Effect
		says   bool
	}{
		{events.Effect{Type: events.WriteFile}, true},
		{events.Effect{Type: events.ReadFile}, true},
		{events.Effect{Type: events.WriteFile, Target: "a"}, false},
		{events.Effect{Type: events.DeleteFile}, false},
	} {
		if message := run.Check(c.effect, noon).Breaches[1].Message; strings.Contains(message, "with no target") != c.says {
			t.Errorf("%+v: %s", c.effect, message)
		}
	}
}

func TestAFaultyRulesRecordStillJudges(t *testing.T) {
	objects := []json.RawMessage{[]byte(`7`), fullObject(parseShort("{kind: Policy, name: p, spec: {rules: [{effect: dny}, {effect: deny}]}}"))}
	if _, err := CompileObjects(objects); err == nil {
		t.Error("CompileObjects took faulty objects")
	}
	rules := must(CompileRules(&record.Record{Act: &record.Act{Rules: &record.Rules{Objects: objects}}}))
	if v := NewRun("", rules).Check(events.Effect{Type: events.ReadFile}, noon); v.Policy != Deny || v.Rule != `Policy "p" rule 2` {
		t.Errorf("got %+v", v)
	}
	if _, err := CompileRules(&record.Record{}); err == nil {
		t.Error("CompileRules took a record with no rules")
	}
}

func TestStarterRules(t *testing.T) {
	const ask = RequireApproval
	for _, c := range []struct {
		effect events.Effect
		want   [3]Ruling
	}{
		{events.Effect{Type: events.ReadFile, Target: "a"}, [3]Ruling{Allow, Allow, Allow}},
		{events.Effect{Type: events.WriteFile, Target: "a"}, [3]Ruling{Allow, Allow, ask}},
		{events.Effect{Type: events.ReadFile, Target: "~/.ssh/id_ed25519"}, [3]Ruling{Allow, Deny, Deny}},
		{events.Effect{Type: events.InstallDependency}, [3]Ruling{Allow, ask, ask}},
		{events.Effect{Type: events.PublishRemote}, [3]Ruling{Allow, ask, ask}},
		{events.Effect{Type: events.PublishRemote, Risk: []events.Risk{events.RiskForce}}, [3]Ruling{ask, ask, Deny}},
		{events.Effect{Type: events.AccessSecret}, [3]Ruling{ask, ask, Deny}},
		{events.Effect{Type: events.Unknown}, [3]Ruling{ask, ask, Deny}},
	} {
		for i, name := range []string{"permissive", "standard", "strict"} {
			if got := NewRun("", starterRules(name)).Check(c.effect, noon).Policy; got != c.want[i] {
				t.Errorf("%s on %+v: got %s, want %s", name, c.effect, got, c.want[i])
			}
		}
	}
	if _, err := starter.Rules("../rules"); err == nil {
		t.Error("an unknown name gave rules")
	}
}
