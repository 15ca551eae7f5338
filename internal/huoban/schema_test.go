package huoban

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestTheObjectSchemaAgreesWithTheReader(t *testing.T) {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema := compiler.MustCompile("../../events/schemas/object.schema.json")
	texts := map[string]bool{
		twoObjects: true,
		strings.Replace(fullRunDocument, "2026-06-23 14:02:00 +02:00", "2026-06-23T12:02:00Z", 1):                                   true,
		yamlObject(KindTrust, "t", "spec: {subjectRef: s, version: 1.2, review: {reviewedBy: null}, signature: {status: unknown}}"): true,
		yamlObject(KindPolicy, "p", "spec: {rules: [{effect: deny, when: {risk: [forse]}}]}"):                                       false,
		yamlObject(KindPolicy, "p", "spec: {rules: [{effect: deny, when: {target: [a]}}]}"):                                         false,
		yamlObject(KindPolicy, "p", "spec: {rules: [{when: {}}]}"):                                                                  false,
		yamlObject(KindSkill, "s", "spec: {sideEffects: {declared: [{targets: [a]}]}}"):                                             false,
		yamlObject(KindSkill, "s", "spec: {trust: {sandbox: {netwrk: deny}}}"):                                                      false,
		yamlObject(KindSkill, "s", ""): false,
	}
	for _, when := range []string{
		"null", "{sideEffects: []}", "{capabilities: []}", "{targets: []}", "{targets: ['']}", "{risk: []}", "{sideEffects: [{type: readFile, targets: []}]}",
	} {
		texts[yamlObject(KindPolicy, "p", "spec: {rules: [{effect: deny, when: "+when+"}]}")] = false
	}
	starters, _ := filepath.Glob("../starter/*.yaml")
	if len(starters) == 0 {
		t.Fatal("the starter rules have moved")
	}
	for _, file := range starters {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		texts[string(text)] = true
	}
	for text, valid := range texts {
		objects, err := ReadObjects(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, object := range objects {
			_, faults := object.Spec()
			value, err := jsonschema.UnmarshalJSON(bytes.NewReader(object.JSON))
			if err != nil {
				t.Fatal(err)
			}
			if invalid := schema.Validate(value); (invalid == nil) != valid || (faults == nil) != valid {
				t.Errorf("%s\nreader: %v\nschema: %v", object.JSON, faults, invalid)
			}
		}
	}
}
