package api_test

import (
	"bytes"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// openAPI is the served document. Its objects are closed, so that an answer with a field that it lacks fails.
type openAPI struct {
	Paths    map[string]map[string]*documented `json:"paths"`
	compiler *jsonschema.Compiler
}

type documented struct {
	ID         string                `json:"operationId"`
	Summary    string                `json:"summary"`
	Security   []map[string][]string `json:"security"`
	Parameters []struct {
		Name        string `json:"name"`
		In          string `json:"in"`
		Required    bool   `json:"required"`
		Description string `json:"description"`
	} `json:"parameters"`
	RequestBody struct {
		Required bool `json:"required"`
	} `json:"requestBody"`
	Responses map[string]struct {
		Content map[string]any `json:"content"`
	} `json:"responses"`

	route, pointer string
	compiler       *jsonschema.Compiler
}

func readOpenAPI(t *testing.T, s *servicetest.Running) (document openAPI) {
	var raw jsontext.Value
	ledgertest.Must(t, s.Operator.Get(t.Context(), "/v1/openapi.json", &raw))
	ledgertest.Must(t, json.Unmarshal(raw, &document))
	whole, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	ledgertest.Must(t, err)
	closeObjects(whole)
	document.compiler = jsonschema.NewCompiler()
	document.compiler.AssertFormat()
	ledgertest.Must(t, document.compiler.AddResource("openapi.json", whole))

	ids := map[string]bool{"": true}
	for _, route := range document.routes() {
		o := document.operation(t, route)
		if ids[o.ID] || o.Summary == "" {
			t.Errorf("%s needs an entry in reference.go, with an id of its own", route)
		}
		ids[o.ID] = true
		for _, p := range o.Parameters {
			if p.Description == "" {
				t.Errorf("%s: describe the parameter %s in reference.go", route, p.Name)
			}
		}
	}
	return document
}

func closeObjects(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			closeObjects(item)
		}
	case map[string]any:
		for _, member := range value {
			closeObjects(member)
		}
		if value["type"] == "object" && value["properties"] != nil {
			value["additionalProperties"] = false
		}
	}
}

func (d openAPI) routes() (routes []string) {
	for _, path := range slices.Sorted(maps.Keys(d.Paths)) {
		for method := range d.Paths[path] {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	return routes
}

func (d openAPI) operation(t *testing.T, route string) *documented {
	method, path, _ := strings.Cut(route, " ")
	o := d.Paths[path][strings.ToLower(method)]
	if o == nil {
		t.Fatalf("there is no route %s", route)
	}
	o.route, o.compiler = route, d.compiler
	o.pointer = "/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + strings.ToLower(method)
	return o
}

func (o *documented) roles() string {
	var roles []string
	for _, requirement := range o.Security {
		roles = append(roles, requirement["token"]...)
	}
	return strings.Join(roles, " ")
}

func (o *documented) checkRequest(t *testing.T, query, body string) {
	t.Helper()
	given, err := url.ParseQuery(query)
	ledgertest.Must(t, err)
	for _, p := range o.Parameters {
		if p.In == "query" && p.Required && !given.Has(p.Name) {
			t.Errorf("%s is tried without %s, which is documented as required", o.route, p.Name)
		}
		given.Del(p.Name)
	}
	if len(given) > 0 {
		t.Errorf("%s: the document lacks the parameters %v", o.route, given)
	}
	if body != "" || o.RequestBody.Required {
		o.validate(t, o.pointer+"/requestBody", []byte(body))
	}
}

func (o *documented) checkAnswer(t *testing.T, status int, contentType string, body []byte) {
	t.Helper()
	switch {
	case status != http.StatusOK:
		o.validate(t, "/components/responses/Failed", body)
	case o.Responses["200"].Content[contentType] == nil:
		t.Errorf("%s answers with %s, which the document lacks", o.route, contentType)
	case contentType == "application/json":
		o.validate(t, o.pointer+"/responses/200", body)
	}
}

func (o *documented) validate(t *testing.T, pointer string, body []byte) {
	t.Helper()
	schema, err := o.compiler.Compile("openapi.json#" + pointer + "/content/application~1json/schema")
	ledgertest.Must(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		t.Errorf("%s: %.500s\ndoes not fit the document: %v", o.route, body, err)
	}
}
