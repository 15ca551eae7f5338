package events

import "github.com/go-json-experiment/json"

// Admission 1 is frozen, so a field or a type of event that was added after it can never reject an event. Such a field
// is tagged with the logic version that first reads it, as in since:"2", and is decoded through an [optional]. Such a
// type is listed in [laterData] and not in [newData], and any role may send it.

// optional decodes a value into a field, and leaves the field empty if the value has the wrong shape.
type optional[T any] struct{ field *T }

func (o *optional[T]) UnmarshalJSON(raw []byte) error {
	var value T
	if json.Unmarshal(raw, &value) == nil {
		*o.field = value
	}
	return nil
}

// decodeTarget returns what to decode into in order to fill data. Its own fields shadow the later ones of data.
func decodeTarget(data Data) any {
	type text = optional[string]
	if d, ok := data.(*Effect); ok {
		return &struct {
			*Effect
			Program    text `json:"program"`
			Machine    text `json:"machine"`
			Branch     text `json:"branch"`
			CallDigest text `json:"callDigest"`
			Commit     text `json:"commit"`
		}{d, text{&d.Program}, text{&d.Machine}, text{&d.Branch}, text{&d.CallDigest}, text{&d.Commit}}
	}
	return data
}

// laterData returns the payload of an event of a later type. It is nil for any other type, and for the wrong shape.
func (e *envelope) laterData() Data {
	if e.Type != TypeCheckpointUsed {
		return nil
	}
	data := new(CheckpointUsed)
	if e.decodeData(data) != nil || data.check() != nil {
		return nil
	}
	return data
}
