package projections

import (
	"fmt"
	"strings"
	"testing"
)

func repeated(n int, format string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(list, ",")
}

// BenchmarkHostile times one event in runs that make a loop of the fold as long as a sender can.
func BenchmarkHostile(b *testing.B) {
	declare := func(of, globs string) string { return "{declared: [{type: " + of + ", targets: [" + globs + "]}]}" }
	policy := func(rules string) string { return "{kind: Policy, name: p, spec: {rules: [" + rules + "]}}" }
	write := "effect.observed: {type: writeFile, target: " + strings.Repeat("a", 60) + ", uses: %s, risk: [%s]}"
	for _, c := range [][3]string{
		{"one long glob", declare("writeFile", "'*"+strings.Repeat("{a,?}", 10)+strings.Repeat("a?", 10000)+"[b]*'"), "effect.observed: {type: writeFile, target: " + strings.Repeat("a", 200000) + "}"},
		{"many globs", declare("writeFile", repeated(15000, "'*[b]%d*'")), fmt.Sprintf(write, "''", "")},
		{"many braces", declare("writeFile", repeated(3000, "'*"+strings.Repeat("{a,?}", 10)+"[b]%d*'")), fmt.Sprintf(write, "''", "")},
		{"glob target", declare("writeFile", repeated(5000, "'*a????????????%d*'")), "effect.observed: {type: writeFile, target: '*a*', basis: inferred}"},
		{"command globs", declare("executeCommand", repeated(15000, "'*ab%d*'")), "effect.observed: {type: executeCommand, target: " + strings.Repeat("a", 200000) + "}"},
		{"tags", "{objects: [" + policy("{effect: deny, when: {risk: ["+repeated(20000, "x-%d")+"]}}") + "]}", fmt.Sprintf(write, "''", repeated(20000, "x-a%d"))},
		{"unknown tags", "{}", fmt.Sprintf(write, "''", repeated(64, "other%d"))},
		{"capabilities", "{objects: [{kind: Skill, name: s, spec: {capabilities: [" + repeated(12000, "a%d") + "]}}, " +
			policy("{effect: deny, when: {capabilities: ["+repeated(12000, "b%d")+"]}}") + "]}", fmt.Sprintf(write, "s", "")},
		{"rules", "{objects: [" + policy(repeated(5000, "{effect: deny, when: {targets: [b%d]}}")) + "]}", fmt.Sprintf(write, "''", "")},
		{"misspelt scope", "{}", "checkpoint.requested: {name: c, reason: r, sideEffects: [" + repeated(25000, "a%d") + "]}"},
	} {
		b.Run(c[0], func(b *testing.B) {
			run := startRun(nil, "run.started: "+c[1])
			saved, rec := must(run.MarshalBinary()), run.add(parseShort(c[2]))
			if run.state.Started == nil || rec.Code != "" {
				b.Fatal("an event is past a limit")
			}
			for b.Loop() {
				b.StopTimer()
				fresh := must(LoadRun(saved, run.rules))
				b.StartTimer()
				fresh.Apply(rec)
			}
		})
	}
}

func TestRunsThatDeclareTheSameShareTheirSetup(t *testing.T) {
	rules, declared := rulesOf(t), "declared: [{type: writeFile, targets: ["+repeated(1000, "a%d/**")+"]}]"
	first, other := startRun(rules, "run.started: {workspace: /a, "+declared+"}"), startRun(rules, "run.started: {declared: [writeFile]}")
	second := reload(startRun(rules, "run.started: {workspace: /b, "+declared+"}").Run)
	if first.setup != second.setup || first.setup == other.setup || second.Weight() > 2048 {
		t.Errorf("the setups are %p, %p and %p, and the second run weighs %d", first.setup, second.setup, other.setup, second.Weight())
	}
	if write := first.send("effect.observed: {type: writeFile, target: /a/a7/x}"); !write.Verdict.Declared || second.Check(*write.Effect, noon).Declared {
		t.Error("the runs share a workspace")
	}
}
