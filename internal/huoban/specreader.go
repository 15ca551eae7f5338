package huoban

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/logic"
)

// specReader fills a struct from JSON field by field, so that a faulty field costs only itself.
//
// Huoban's objects have fields that we do not read, so an unknown key is a fault only if it looks like a misspelling
// of one that we do, or if its struct's field is tagged closed:"true". A field tagged oneof takes only those words.
// The keys of a field tagged strays:"true" are faults beside it, where one step too few of indentation puts them.
// A field tagged since:"2" does not exist for an earlier logic version.
type specReader struct {
	version *logic.Version
	faults  []*Fault
}

// knownFields returns the fields of a struct that have a key in the reader's version.
func (r *specReader) knownFields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		since, _ := strconv.ParseUint(field.Tag.Get("since"), 10, 64) // 0 without the tag
		return keyOf(field) == "" || keyOf(field) == "-" || since > r.version.Number
	})
}

func (r *specReader) fault(pointer, message string) {
	r.faults = append(r.faults, &Fault{Pointer: pointer, Message: message})
}

// blamed reports whether the latest fault lies at or below pointer.
func (r *specReader) blamed(pointer string) bool {
	return len(r.faults) > 0 && strings.HasPrefix(r.faults[len(r.faults)-1].Pointer+"/", pointer+"/")
}

func (r *specReader) read(raw jsontext.Value, pointer string, into any) {
	r.value(raw, pointer, reflect.ValueOf(into).Elem(), "")
}

// value reports whether every key and value below pointer could be read. Members of a list that are merely
// misspelt do not count against it.
func (r *specReader) value(raw jsontext.Value, pointer string, v reflect.Value, tag reflect.StructTag) bool {
	t := v.Type()
	switch {
	case raw.Kind() == 'n':
		return true
	case t == reflect.TypeFor[events.Declarations](), t == reflect.TypeFor[events.Sandbox]():
		return r.entries(raw, pointer, v)
	case byFields(t):
		return r.fields(raw, pointer, v, tag.Get("closed") != "")
	case t.Kind() == reflect.Pointer && byFields(t.Elem()):
		v.Set(reflect.New(t.Elem()))
		return r.value(raw, pointer, v.Elem(), tag)
	case t.Kind() == reflect.Slice && byFields(t.Elem()):
		return r.list(raw, pointer, v)
	case t.Kind() == reflect.Map && byFields(t.Elem()):
		return r.mapping(raw, pointer, v)
	}
	ok := r.decode(raw, pointer, v.Addr().Interface(), t) && r.oneOf(pointer, v, tag.Get("oneof"))
	if !ok {
		v.SetZero()
	}
	return ok
}

func byFields(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

func (r *specReader) decode(raw jsontext.Value, pointer string, into any, want reflect.Type) bool {
	err := json.Unmarshal(raw, into)
	var wrong *json.SemanticError
	switch {
	case err == nil:
		return true
	case errors.As(err, &wrong) && wrong.Err != nil:
		r.fault(pointer+string(wrong.JSONPointer), fieldName(jsontext.Pointer(pointer))+": "+wrong.Err.Error())
	default:
		r.fault(pointer, fieldName(jsontext.Pointer(pointer))+" must be "+describe(want))
	}
	return false
}

func (r *specReader) oneOf(pointer string, v reflect.Value, list string) bool {
	if list == "" {
		return true
	}
	given, isList := v.Interface().([]string)
	if !isList {
		given = []string{v.String()}
	}
	words := strings.Fields(list)
	for _, word := range given {
		if !slices.Contains(words, word) {
			r.fault(pointer, unknownWord(jsontext.Pointer(pointer).LastToken(), word, words))
			return false
		}
	}
	return true
}

func (r *specReader) entries(raw jsontext.Value, pointer string, v reflect.Value) bool {
	ok := r.decode(raw, pointer, v.Addr().Interface(), v.Type())
	var faults []*Fault
	switch entries := v.Addr().Interface().(type) {
	case *events.Declarations:
		*entries, faults = ValidDeclarations(*entries, r.version)
	case *events.Sandbox:
		*entries, faults = ValidSandbox(*entries, r.version)
	}
	for _, fault := range faults {
		r.fault(pointer+fault.Pointer, fault.Message)
	}
	return ok
}

func (r *specReader) fields(raw jsontext.Value, pointer string, v reflect.Value, closed bool) bool {
	var members map[string]jsontext.Value
	if !r.decode(raw, pointer, &members, v.Type()) {
		return false
	}
	ok := true
	var absent, all []string
	strays, later := map[string]string{}, map[string]bool{}
	for _, field := range r.knownFields(v.Type()) {
		tag, key := field.Tag, keyOf(field)
		all = append(all, key)
		if tag.Get("strays") != "" {
			for _, inner := range r.knownFields(field.Type) {
				strays[keyOf(inner)], later[keyOf(inner)] = key, inner.Tag.Get("since") != ""
			}
		}
		if member, given := members[key]; given {
			ok = r.value(member, pointer+"/"+key, v.FieldByIndex(field.Index), tag) && ok
			if problem := emptyProblem(member, field.Type); problem != "" && (v.Type() == reflect.TypeFor[When]() || key == "when") {
				r.fault(pointer+"/"+key, key+problem+", or leave it out to match every effect")
				ok = false
			}
			delete(members, key)
		} else {
			absent = append(absent, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		// A rule without its when matches everything, so whatever could have been meant for it is a fault.
		forWhen := slices.Contains(absent, "when") && (members[key].Kind() == '{' || members[key].Kind() == '[')
		if strays[key] != "" {
			// Logic 1 accepted a later key here. A stored deny rule that has one must not lose its force by an upgrade.
			r.stray(pointer, key, strays[key])
			ok = ok && later[key] && !forWhen
		} else if closed || forWhen || slices.ContainsFunc(absent, func(known string) bool { return misspells(key, known) }) {
			r.fault(child(pointer, key), unknownWord("key", key, all))
			ok = false
		}
	}
	if checked, has := v.Addr().Interface().(interface{ check(*specReader, string) }); has {
		checked.check(r, pointer)
	}
	return ok
}

// emptyProblem says what is wrong with a part of a rule that would silently match everything or nothing.
func emptyProblem(raw jsontext.Value, of reflect.Type) string {
	var members []jsontext.Value
	switch {
	case raw.Kind() == 'n':
		return " has no value; give it " + describe(of)
	case of.Kind() == reflect.Slice && json.Unmarshal(raw, &members) == nil && len(members) == 0:
		return " is an empty list, so the rule matches nothing; give it a member"
	}
	return ""
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

func (r *specReader) stray(pointer, key, parent string) {
	r.fault(child(pointer, key), fmt.Sprintf("%s belongs under %s; indent it there", key, parent))
}

// findStrays finds the keys of an object's spec that stand beside it.
func (r *specReader) findStrays(object jsontext.Value, spec any) {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(object, &members) // it was read as a mapping before
	for _, field := range r.knownFields(reflect.TypeOf(spec).Elem()) {
		if key := keyOf(field); members[key] != nil {
			r.stray("", key, "spec")
		}
	}
}

func (r *specReader) list(raw jsontext.Value, pointer string, v reflect.Value) bool {
	var members []jsontext.Value
	if !r.decode(raw, pointer, &members, v.Type()) {
		return false
	}
	v.Set(reflect.MakeSlice(v.Type(), len(members), len(members)))
	for i, member := range members {
		// Without the key that could not be read, a rule would match more than its writer meant.
		if !r.value(member, pointer+"/"+strconv.Itoa(i), v.Index(i), "") && v.Type().Elem() == reflect.TypeFor[PolicyRule]() {
			v.Index(i).SetZero()
		}
	}
	return true
}

func (r *specReader) mapping(raw jsontext.Value, pointer string, v reflect.Value) bool {
	var members map[string]jsontext.Value
	if !r.decode(raw, pointer, &members, v.Type()) {
		return false
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		member := reflect.New(v.Type().Elem()).Elem()
		r.value(members[key], child(pointer, key), member, "")
		v.SetMapIndex(reflect.ValueOf(key), member)
	}
	return true
}

func child(pointer, key string) string { return string(jsontext.Pointer(pointer).AppendToken(key)) }

// fieldName spells a JSON pointer as the writer of a YAML file would.
func fieldName(pointer jsontext.Pointer) string {
	return cmp.Or(strings.Join(slices.Collect(pointer.Tokens()), "."), "the document")
}

// unquote returns the text of a JSON string.
func unquote(raw jsontext.Value) (text string, ok bool) {
	ok = raw.Kind() == '"' && json.Unmarshal(raw, &text) == nil
	return text, ok
}

// describe names a Go type as the writer of a YAML file would.
func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text (put it in quotes if it looks like a number)"
	case reflect.Slice:
		if t.Elem().Kind() == reflect.String {
			return "a list of text, such as [a, b]"
		}
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping"
	}
	return fmt.Sprint("of type ", t.Kind())
}

// readClosed is read for a struct that takes no unknown key.
func (r *specReader) readClosed(raw jsontext.Value, pointer string, into any) {
	r.fields(raw, pointer, reflect.ValueOf(into).Elem(), true)
}
