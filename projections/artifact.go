package projections

import (
	"github.com/go-json-experiment/json"

	"github.com/huoban-ledger/hbledger/events"
)

// Artifact is something that a run made.
type Artifact struct {
	Name  string `json:"name"`
	Hash  string `json:"hash"`
	Type  string `json:"type,omitempty"`
	Stage string `json:"stage,omitempty"`
	// ContentRef is the event's, as JSON text if that was not a string.
	ContentRef string `json:"contentRef,omitempty"`
	Position   uint64 `json:"position"`
}

func (r *Run) artifact(data *events.ArtifactProduced, step *Step) {
	if len(r.state.Artifacts) == maxArtifacts {
		r.state.MoreArtifacts++
		return
	}
	ref, isText := data.ContentRef.(string)
	if !isText && data.ContentRef != nil {
		encoded, _ := json.Marshal(data.ContentRef, json.Deterministic(true)) // it was read from JSON
		ref = string(encoded)
	}
	r.state.Artifacts = append(r.state.Artifacts, Artifact{
		clip(data.Name, maxTextBytes), clipName(data.Hash), clipName(data.Type), clipName(data.Stage), clip(ref, maxTextBytes), step.Position,
	})
}
