package huoban

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PayloadType is the DSSE payload type to sign a Skill or Adapter under. Others are accepted: the payload names
// its own apiVersion and kind.
const PayloadType = "application/vnd.huoban.object+json"

// Payload returns the bytes that a signature of a Skill or Adapter covers: the object's RFC 8785 form without
// spec.trust.
func Payload(object []byte) ([]byte, error) {
	var whole, spec map[string]jsontext.Value
	if err := json.Unmarshal(object, &whole); err != nil {
		return nil, fmt.Errorf("reading the object: %w", err)
	}
	err := json.Unmarshal(whole["spec"], &spec)
	if err != nil {
		return nil, fmt.Errorf("reading the object's spec: %w", err)
	}
	delete(spec, "trust")
	if whole["spec"], err = json.Marshal(spec); err != nil {
		return nil, fmt.Errorf("encoding the object's spec: %w", err)
	}
	payload, err := json.Marshal(whole)
	if err == nil {
		err = (*jsontext.Value)(&payload).Canonicalize()
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the object: %w", err)
	}
	return payload, nil
}
