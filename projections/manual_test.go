package projections

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/internal/huoban"
)

func TestTheManualListsEveryReasonUnderItsType(t *testing.T) {
	listed := map[string]string{}
	row := regexp.MustCompile("(?m)^\\| `([A-Z]\\w+)` \\| .+ \\| .+ \\|$")
	for section := range strings.SplitSeq(string(must(os.ReadFile("../docs/findings.md"))), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, match := range row.FindAllStringSubmatch(section, -1) {
			listed[match[1]] = heading
		}
	}
	for _, why := range reasons {
		if listed[why.name] != string(why.of) {
			t.Errorf("docs/findings.md has no row for %s under %s", why.name, why.of)
		}
		delete(listed, why.name)
	}
	if len(listed) > 0 {
		t.Errorf("docs/findings.md lists reasons that nothing raises: %v", listed)
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/rules.md"))), -1)
	if len(examples) == 0 {
		t.Fatal("docs/rules.md has no examples")
	}
	for _, example := range examples {
		var err error
		switch text := example[1]; {
		case strings.Contains(text, "kind: Run"):
			wantFindings(t, judgeDocument(text), "medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile")
		case strings.Contains(text, "kind: "):
			_, err = ReadRules(strings.NewReader(text))
		default:
			_, err = huoban.ReadDeclaration(strings.NewReader(text))
		}
		if err != nil {
			t.Errorf("%s\n%v", example[1], err)
		}
	}
}
