package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/token"
	"io"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// commandInterface lists a command, those below it, and their flags.
func commandInterface(cmd *cobra.Command) []string {
	name := "command " + cmd.CommandPath()
	lines := []string{name}
	for _, alias := range cmd.Aliases {
		lines = append(lines, name+": also called "+alias)
	}
	for count := range 4 {
		if cmd.Args != nil && cmd.ValidateArgs(make([]string, count)) == nil {
			lines = append(lines, fmt.Sprintf("%s: takes %d arguments", name, count))
		}
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.NoOptDefVal == "" {
			lines = append(lines, fmt.Sprintf("%s: flag --%s VALUE", name, f.Name))
		} else {
			lines = append(lines, fmt.Sprintf("%s: flag --%s", name, f.Name))
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			lines = append(lines, fmt.Sprintf("%s: flag --%s defaults to %s", name, f.Name, f.DefValue))
		}
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s: flag -%s is --%s", name, f.Shorthand, f.Name))
		}
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			lines = append(lines, name+demands+"--"+f.Name)
		}
	})
	for _, below := range cmd.Commands() {
		lines = append(lines, commandInterface(below)...)
	}
	return lines
}

// serviceInterface lists the routes that a running service describes, and the subjects that it gives each role.
func serviceInterface(t *testing.T) []string {
	r := newRig(t, t.TempDir())
	for _, role := range []string{"runtime", "approver", "auditor", "admin"} {
		r.run(0, "identity", "add", "NAME-"+role, "--role", role)
	}
	var lines []string
	export := regexp.MustCompile(`\{(service|stream): "([^"]+)", accounts: \["HBLEDGER_(\w+)_NAME-\w+"`)
	for _, found := range export.FindAllStringSubmatch(r.run(0, "cluster", "config"), -1) {
		verb := map[string]string{"service": "publishes on", "stream": "hears"}[found[1]]
		lines = append(lines, fmt.Sprintf("nats %s: %s %s", found[3], verb, strings.ReplaceAll(found[2], "NAME-"+found[3], "NAME")))
	}

	r.start()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.at.Load().HTTP+"/v1/openapi.json", nil)
	lt.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := http.DefaultClient.Do(request)
	lt.Must(t, err)
	defer response.Body.Close()
	document, err := io.ReadAll(response.Body)
	lt.Must(t, err)
	var routes routeLister
	lt.Must(t, json.Unmarshal(document, &routes))
	return append(lines, routes.list()...)
}

// routeLister is an OpenAPI document, as far as programs depend on it.
type routeLister struct {
	Paths map[string]map[string]struct {
		OperationID string
		Security    []struct{ Token []string }
		Parameters  []struct {
			Name, In string
			Required bool
			Schema   *jsonSchema
		}
		RequestBody describedBody
		Responses   map[string]describedBody
	}
	Components struct {
		Schemas   map[string]*jsonSchema
		Responses map[string]describedBody
	}

	lines, seen []string
}

type describedBody struct {
	Required bool
	Content  map[string]struct{ Schema *jsonSchema }
}

type jsonSchema struct {
	Ref                         string `json:"$ref"`
	Type, Format                string
	Enum, Required              []string
	Items, AdditionalProperties *jsonSchema
	Properties                  map[string]*jsonSchema
	AnyOf                       []*jsonSchema
}

func (l *routeLister) add(format string, args ...any) {
	l.lines = append(l.lines, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (l *routeLister) list() []string {
	for pattern, methods := range l.Paths {
		for method, operation := range methods {
			route := "route " + strings.ToUpper(method) + " " + pattern
			l.add("%s", route)
			l.add("%s: is named %s", route, operation.OperationID)
			for _, roles := range operation.Security {
				l.add("%s: admits %s", route, roles.Token[0])
			}
			if len(operation.Security) == 0 {
				l.add("%s: needs no token", route)
			}
			for _, p := range operation.Parameters {
				if l.addSchema(route+": "+p.In+" "+p.Name, p.Schema, true); p.Required {
					l.add("%s%s%s %s", route, demands, p.In, p.Name)
				}
			}
			if l.addBody(route+": takes", operation.RequestBody, true); operation.RequestBody.Required {
				l.add("%s%sa body", route, demands)
			}
			for status, body := range operation.Responses {
				l.addBody(route+": answers "+status, body, false)
			}
		}
	}
	for name, body := range l.Components.Responses {
		l.addBody("response "+name+":", body, false)
	}
	return l.lines
}

func (l *routeLister) addBody(where string, body describedBody, sent bool) {
	for media, content := range body.Content {
		l.addSchema(where+" "+media+" $", content.Schema, sent)
	}
}

// addSchema lists a value. sent says that the caller sends it, so that a required field is a demand and not a promise.
func (l *routeLister) addSchema(where string, s *jsonSchema, sent bool) {
	switch {
	case s == nil:
		l.add("%s", strings.TrimSuffix(where, " $"))
		return
	case s.Ref != "":
		name := path.Base(s.Ref)
		l.add("%s is %s", where, name)
		if key := fmt.Sprint(name, sent); !slices.Contains(l.seen, key) {
			l.seen = append(l.seen, key)
			l.addSchema("schema "+name, l.Components.Schemas[name], sent)
		}
		return
	}
	self := strings.TrimSpace(where + " " + s.Type + " " + s.Format)
	l.add("%s", self)
	for _, word := range s.Enum {
		l.add("%s may be %q", where, word)
	}
	for _, choice := range s.AnyOf {
		l.addSchema(where, choice, sent)
	}
	for step, inner := range map[string]*jsonSchema{"[]": s.Items, ".*": s.AdditionalProperties} {
		if inner != nil {
			l.addSchema(where+step, inner, sent)
		}
	}
	for name, property := range s.Properties {
		l.addSchema(where+"."+name, property, sent)
	}
	for _, name := range s.Required {
		if sent {
			l.add("%s%s%s", self, demands, name)
		} else {
			l.add("%s always has %s", where, name)
		}
	}
}

// nameInterface lists, from the source, the names of metrics, variables, headers, streams, subjects and alerts.
func nameInterface(t *testing.T) (lines []string) {
	kinds := map[string]*regexp.Regexp{
		"metric":                     regexp.MustCompile(`^hbledger_[a-z_]+$`),
		"variable, stream or bucket": regexp.MustCompile(`^HBLEDGER(_[A-Z]+)*$`),
		"header":                     regexp.MustCompile(`^Hbledger(-\w+)+$`),
		"subject or type":            regexp.MustCompile(`^hbledger(\.[a-z]+)+\.?$`),
	}
	source := productSource(t)
	for _, file := range slices.Concat(slices.Collect(maps.Values(source))...) {
		for node := range ast.Preorder(file) {
			for kind, form := range kinds {
				if text := textOf(node); form.MatchString(text) && (kind != "metric" || file.Name.Name == "metrics") {
					lines = append(lines, kind+": "+text)
				}
			}
			// A counter is made from its name, its help and its labels.
			if call, ok := node.(*ast.CallExpr); ok && file.Name.Name == "metrics" && len(call.Args) > 2 && kinds["metric"].MatchString(textOf(call.Args[0])) {
				for _, label := range call.Args[2:] {
					if textOf(label) != "" {
						lines = append(lines, "metric: "+textOf(call.Args[0])+" has the label "+textOf(label))
					}
				}
			}
		}
	}
	return lines
}

func textOf(node ast.Node) string {
	if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		return literal.Value[1 : len(literal.Value)-1]
	}
	return ""
}
