package api

import (
	"cmp"
	"maps"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
)

// operation is what the OpenAPI document says of a route beyond its pattern and roles.
type operation struct {
	id, summary string
	parameters  []param
	// request and answer are each nil, a value of the type that is sent as JSON, or a [media] or an [either].
	request, answer any
}

// media is the type of a body that has no Go type.
type media string

// either is a JSON body of one of several types.
type either []any

// optional is a request's body that may be left out.
type optional struct{ body any }

type param struct {
	name, meaning string
	schema        *jsonschema.Schema
	// in is "query" if empty.
	in       string
	required bool
}

func required(p param) param {
	p.required = true
	return p
}

func getOpenAPI(c *call) error {
	document, err := json.Marshal(describe(c.api.routes), encoding, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return c.answerBytes("application/json", append(document, '\n'))
}

// describe returns the OpenAPI 3.1 document of routes.
func describe(routes []route) object {
	s := &schemas{known: maps.Clone(givenSchemas), named: object{}}
	paths := map[string]object{}
	for _, route := range routes {
		method, path, _ := strings.Cut(strings.ReplaceAll(route.pattern, "...}", "}"), " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = reference[route.pattern].describe(s, path, route.roles)
	}
	failed := object{"description": "The request failed. After 429 or 503, send it again once Retry-After has passed.", "content": s.content(apiv1.ErrorBody{})}
	return object{
		"openapi": "3.1.0",
		"info": object{"title": "hbledger", "version": "1", "description": "An audit ledger for AI-agent runs. " +
			"A runtime sees only its own runs. Answers may gain fields. A long answer that breaks off says why in the trailer " + apiv1.ErrorTrailer + "."},
		"servers": []object{{"url": "/"}},
		"paths":   paths,
		"components": object{
			"schemas":         s.named,
			"responses":       object{"Failed": failed},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer", "description": "What `hbledger identity add` prints."}},
		},
	}
}

func (o operation) describe(s *schemas, path string, roles []events.Role) object {
	parameters := []object{}
	for part := range strings.SplitSeq(path, "/") {
		if name, variable := strings.CutPrefix(strings.TrimSuffix(part, "}"), "{"); variable {
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "description": pathParams[name], "schema": textSchema})
		}
	}
	for _, p := range o.parameters {
		parameters = append(parameters, object{"name": p.name, "in": cmp.Or(p.in, "query"), "required": p.required, "description": p.meaning, "schema": p.schema})
	}
	// Any one of the requirements will do, so each role has its own.
	security := []object{}
	for _, role := range roles {
		security = append(security, object{"token": []events.Role{role}})
	}
	described := object{
		"operationId": o.id, "summary": o.summary, "parameters": parameters, "security": security,
		"responses": object{
			"200":     object{"description": "Done.", "content": s.content(o.answer)},
			"default": object{"$ref": "#/components/responses/Failed"},
		},
	}
	if body, may := o.request.(optional); may {
		described["requestBody"] = object{"content": s.content(body.body)}
	} else if o.request != nil {
		described["requestBody"] = object{"required": true, "content": s.content(o.request)}
	}
	return described
}

func (s *schemas) content(body any) object {
	var schema any
	switch body := body.(type) {
	case nil:
		return object{}
	case media:
		return object{string(body): object{}}
	case either:
		var choices []any
		for _, choice := range body {
			choices = append(choices, s.of(reflect.TypeOf(choice)))
		}
		schema = object{"anyOf": choices}
	default:
		schema = s.of(reflect.TypeOf(body))
	}
	return object{"application/json": object{"schema": schema}}
}
