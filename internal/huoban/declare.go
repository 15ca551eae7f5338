package huoban

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/logic"
)

// ReadDeclaration reads a file that says what runs may do, for runs that do not say so themselves. The file is YAML or
// JSON, and holds one of:
//
//   - a list of entries, such as [readFile, {type: writeFile, targets: ["docs/**"]}];
//   - a mapping with declared, and optionally workspace, home, sandbox, approvals and labels;
//   - Huoban objects, of which at least one is a Skill or Adapter.
//
// Any faulty entry refuses the file.
func ReadDeclaration(r io.Reader) (*events.RunStarted, error) {
	documents, err := readDocuments(r)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, errors.New("the declaration is empty; write [] to declare that a run does nothing")
	}
	if holdsObjects(documents[0]) {
		return declaredByObjects(documents)
	}
	if len(documents) > 1 {
		return nil, &Fault{Line: documents[1].line(), Message: "a declaration is one document, unless it is made of Huoban objects"}
	}
	var file struct {
		Declared  events.Declarations `json:"declared"`
		Workspace string              `json:"workspace"`
		Home      string              `json:"home"`
		Sandbox   events.Sandbox      `json:"sandbox"`
		Approvals events.Approvals    `json:"approvals" oneof:"recorded unrecorded disabled"`
		Labels    events.Labels       `json:"labels"`
	}
	reader := specReader{version: logic.Newest}
	if d := documents[0]; d.json.Kind() != '{' {
		reader.read(d.json, "", &file.Declared)
	} else if reader.readClosed(d.json, "", &file); file.Declared == nil && reader.faults == nil {
		reader.fault("", "the mapping has no list under declared")
	}
	for _, fault := range reader.faults {
		fault.Line = documents[0].lineOf(fault.Pointer)
	}
	if err := JoinFaults(reader.faults); err != nil {
		return nil, err
	}
	return &events.RunStarted{
		Declared: file.Declared, Workspace: file.Workspace, Home: file.Home,
		Sandbox: file.Sandbox, Approvals: file.Approvals, Labels: file.Labels,
	}, nil
}

func holdsObjects(d document) bool {
	if members, isList := d.members(); isList && len(members) > 0 {
		d = members[0]
	}
	var head struct {
		APIVersion any `json:"apiVersion"`
		Kind       any `json:"kind"`
	}
	return json.Unmarshal(d.json, &head) == nil && (head.APIVersion != nil || head.Kind != nil)
}

func declaredByObjects(documents []document) (*events.RunStarted, error) {
	objects, err := objectsOf(documents)
	if err != nil {
		return nil, err
	}
	started := new(events.RunStarted)
	var faults []*Fault
	declares := false
	for _, object := range objects {
		_, found := object.Spec()
		faults = append(faults, found...)
		if object.Kind == KindKey || object.Kind == KindOwner {
			faults = append(faults, object.Fault("", "a Key or an Owner counts only in the operator's rules"))
		}
		declares = declares || object.Kind == KindSkill || object.Kind == KindAdapter
		started.Objects = append(started.Objects, object.JSON)
	}
	if err := JoinFaults(faults); err != nil {
		return nil, err
	}
	if !declares {
		return nil, errors.New("the objects declare nothing: none is a Skill or an Adapter")
	}
	return started, nil
}
