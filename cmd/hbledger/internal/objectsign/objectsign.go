// Package objectsign signs the Skills and Adapters in a file, and puts each signature where the trust rules look for it.
package objectsign

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/sjson"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/envelope"
	"github.com/huoban-ledger/hbledger/internal/huoban"
)

// Review is what else to write into each Trust. A field that is empty leaves what is there.
type Review struct{ Reviewer, Version string }

// Sign returns the file's objects as JSON, and the names of those that it signed. A signature goes into the object's
// inline trust, or the Trust in the file that is about it, or else a new Trust. It replaces any earlier one.
func Sign(file io.Reader, signer envelope.Signer, review Review) (all [][]byte, signed []string, err error) {
	objects, err := huoban.ReadObjects(file)
	if err != nil {
		return nil, nil, err
	}
	specs := make([]any, len(objects))
	for i, object := range objects {
		var faults []*huoban.Fault
		if specs[i], faults = object.Spec(); faults != nil {
			return nil, nil, huoban.JoinFaults(faults)
		}
		all = append(all, object.JSON)
	}
	filled := map[int]bool{}
	for i, object := range objects {
		if object.Kind != huoban.KindSkill && object.Kind != huoban.KindAdapter {
			continue
		}
		payload, err := huoban.Payload(object.JSON)
		if err != nil {
			return nil, nil, object.Fault("", err.Error())
		}
		signature, err := signer.Envelope(huoban.PayloadType, payload)
		if err != nil {
			return nil, nil, err
		}
		holder, path := trustOf(i, objects, specs), "spec"
		switch {
		case holder == i:
			path += ".trust"
		case holder < 0:
			holder, all = len(all), append(all, newTrust(object))
		case filled[holder]:
			return nil, nil, object.Fault("", "it shares its Trust with another object, and a signature is of one; give each a Trust of its own")
		}
		filled[holder] = true
		if all[holder], err = review.write(all[holder], path, signature); err != nil {
			return nil, nil, err
		}
		signed = append(signed, fmt.Sprintf("%s %q", object.Kind, object.Name))
	}
	if signed == nil {
		return nil, nil, errors.New("the file holds no Skill or Adapter to sign")
	}
	return all, signed, nil
}

// trustOf returns the index of the object that holds the Trust of the ith, or -1.
func trustOf(i int, objects []huoban.Object, specs []any) int {
	var inline *huoban.TrustSpec
	var ref events.Ref
	switch spec := specs[i].(type) {
	case *huoban.SkillSpec:
		inline, ref = spec.Trust, spec.TrustRef
	case *huoban.AdapterSpec:
		inline, ref = spec.Trust, spec.TrustRef
	}
	if inline != nil {
		return i
	}
	named := -1
	for j, spec := range specs {
		switch trust, isTrust := spec.(*huoban.TrustSpec); {
		case !isTrust:
		case trust.SubjectRef.Name == objects[i].Name && cmp.Or(trust.SubjectRef.Kind, objects[i].Kind) == objects[i].Kind:
			return j
		case trust.SubjectRef.Name == "" && objects[j].Name == string(ref):
			named = j
		}
	}
	return named
}

func newTrust(of huoban.Object) []byte {
	name, _ := jsontext.AppendQuote(nil, of.Name) // it was read from JSON
	return fmt.Appendf(nil, `{"apiVersion":%q,"kind":"Trust","metadata":{"name":%s},"spec":{"subjectRef":{"kind":%q,"name":%[2]s}}}`, huoban.APIVersion, name, of.Kind)
}

// write fills in the Trust at a path in an object. The other members keep their bytes, so a signed object keeps its
// RFC 8785 form.
func (r Review) write(object []byte, path string, signature envelope.Envelope) ([]byte, error) {
	object, err := sjson.DeleteBytes(object, path+".signatures")
	set := func(key string, value any) {
		if err == nil && value != "" {
			object, err = sjson.SetBytes(object, path+"."+key, value)
		}
	}
	set("version", r.Version)
	set("review.reviewedBy", r.Reviewer)
	set("signature", signature)
	return object, err
}
