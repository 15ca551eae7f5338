package api

import (
	stdencoding "encoding"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// object is a part of the OpenAPI document.
type object = map[string]any

var (
	textSchema  = object{"type": "string"}
	textsSchema = object{"type": "array", "items": textSchema}
	countSchema = object{"type": "integer", "minimum": 0}
	flagSchema  = object{"type": "boolean"}
	timeSchema  = object{"type": "string", "format": "date-time"}
)

func enumSchema[T ~string](words ...T) object { return object{"type": "string", "enum": words} }

var severitySchema = enumSchema(projections.Low, projections.Medium, projections.High, projections.Critical)

// givenSchemas are those of the types that encode themselves, or whose values are few and fixed.
var givenSchemas = map[reflect.Type]object{
	reflect.TypeFor[time.Time]():            timeSchema,
	reflect.TypeFor[events.Time]():          timeSchema,
	reflect.TypeFor[jsontext.Value]():       {},
	reflect.TypeFor[record.Hash]():          {"type": "string", "pattern": "^[0-9a-f]{64}$"},
	reflect.TypeFor[projections.Severity](): severitySchema,
	reflect.TypeFor[projections.State]():    enumSchema(projections.StateOpen, projections.StateAcknowledged, projections.StateErased),
	reflect.TypeFor[events.Role]():          enumSchema(senders...),
	reflect.TypeFor[events.Status]():        enumSchema(events.Appended, events.Duplicate, events.Rejected, events.Erased),
	reflect.TypeFor[events.Declaration](): {
		"description": "A type of effect, or `{type, targets}` with globs. In a replay's `data` it is as it was sent.",
	},
	reflect.TypeFor[events.Confinement](): {"description": "`true`, `false`, or `{allow}` with globs."},
}

// schemaNames are for the types whose name in Go would mislead.
var schemaNames = map[reflect.Type]string{
	reflect.TypeFor[projections.Document](): "Run", reflect.TypeFor[projections.Metadata](): "RunMetadata",
	reflect.TypeFor[projections.Spec](): "RunSpec", reflect.TypeFor[projections.Status](): "RunStatus",
	reflect.TypeFor[projections.Summary](): "RunSummary", reflect.TypeFor[projections.Entry](): "JudgedEffect",
	reflect.TypeFor[apiv1.Finding](): "FindingOfRun", reflect.TypeFor[apiv1.Checkpoint](): "CheckpointOfRun",
	reflect.TypeFor[events.Decision](): "CheckpointState", reflect.TypeFor[apiv1.FindingChange](): "FindingChange",
	reflect.TypeFor[apiv1.ErrorBody](): "Error", reflect.TypeFor[apiv1.Status](): "ServiceStatus",
	reflect.TypeFor[apiv1.Erasure](): "ServiceErasure", reflect.TypeFor[apiv1.AlertData](): "AlertsData", reflect.TypeFor[apiv1.AlertFault](): "AlertsFault",
}

// schemas derives JSON Schemas from the types that routes encode, so that the two cannot drift apart.
type schemas struct {
	names map[reflect.Type]string
	named object
}

func (s *schemas) of(t reflect.Type) object {
	if given, ok := givenSchemas[t]; ok {
		return given
	}
	if t.Kind() != reflect.Pointer && t.Implements(reflect.TypeFor[interface{ MarshalJSON() ([]byte, error) }]()) {
		return object{}
	}
	if t.Kind() != reflect.Pointer && t.Implements(reflect.TypeFor[stdencoding.TextMarshaler]()) {
		return textSchema
	}
	switch zero := reflect.Zero(t); t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Struct:
		return s.ofStruct(t)
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return object{"type": "string", "contentEncoding": "base64"}
		}
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.String:
		return textSchema
	case reflect.Bool:
		return flagSchema
	default:
		switch {
		case zero.CanUint():
			return countSchema
		case zero.CanInt():
			return object{"type": "integer"}
		case zero.CanFloat():
			return object{"type": "number"}
		}
		return object{}
	}
}

func (s *schemas) ofStruct(t reflect.Type) object {
	if t.Name() == "" || strings.Contains(t.Name(), "[") {
		return s.ofFields(t)
	}
	name, known := s.names[t]
	if !known {
		name = s.name(t)
		s.names[t], s.named[name] = name, nil // so that a type may hold itself
		s.named[name] = s.ofFields(t)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

// name puts the package before a type's name where that alone is taken, or says too little.
func (s *schemas) name(t reflect.Type) string {
	if name, given := schemaNames[t]; given {
		return name
	}
	_, taken := s.named[t.Name()]
	if taken || slices.Contains(slices.Collect(maps.Values(schemaNames)), t.Name()) || slices.Contains([]string{"Status", "Data", "Fault", "Start", "Tested"}, t.Name()) {
		return capitalized(path.Base(t.PkgPath())) + t.Name()
	}
	return t.Name()
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (s *schemas) ofFields(t reflect.Type) object {
	properties, required := object{}, []string{}
	for level := []reflect.Type{t}; len(level) > 0; level = level[1:] { // outer fields hide embedded ones
		for field := range level[0].Fields() {
			options := strings.Split(field.Tag.Get("json"), ",")
			name := options[0]
			if field.Anonymous && name == "" {
				level = append(level, field.Type)
				continue
			}
			if name == "" {
				name = field.Name
			}
			if _, hidden := properties[name]; hidden || name == "-" || !field.IsExported() {
				continue
			}
			if properties[name] = s.of(field.Type); slices.Contains(options[1:], "string") {
				properties[name] = object{"type": "string", "pattern": "^[0-9]+$"}
			}
			if !slices.Contains(options[1:], "omitempty") && !slices.Contains(options[1:], "omitzero") {
				required = append(required, name)
			}
		}
	}
	return object{"type": "object", "properties": properties, "required": required}
}
