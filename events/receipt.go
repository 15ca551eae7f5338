package events

// Receipt says that an event is durable in the ledger, and where.
type Receipt struct {
	ID       string `json:"id"`
	Position uint64 `json:"position"`
	Status   Status `json:"status"`
	// Code is set if Status is Rejected.
	Code Code `json:"code,omitempty"`
	// Message explains Code to a person. Its wording may change.
	Message string `json:"message,omitempty"`
}

// Status says what became of an event. Every status is final: sending the event again changes nothing.
type Status string

// The statuses.
const (
	Appended  Status = "appended"
	Duplicate Status = "duplicate" // the same bytes came before; Position is theirs
	Rejected  Status = "rejected"  // kept whole as a rejected record; the same bytes again get this receipt again
	Erased    Status = "erased"    // the run is erased, so the record has no body
)

// Code is the cause of a rejection. Codes are stored in records and never change.
type Code string

// The rejection codes. Where several fit, the first in this list is given.
const (
	CodeRevoked       Code = "revoked"       // the sender's token is revoked, which is decided before admission
	CodeTooManyEvents Code = "tooManyEvents" // the message is past MaxMessageEvents, and is rejected as one
	CodeTooLarge      Code = "tooLarge"
	CodeTooDeep       Code = "tooDeep"
	CodeMalformed     Code = "malformed"
	CodeInvalidUTF8   Code = "invalidUTF8"
	CodeDuplicateKey  Code = "duplicateKey"
	CodeInvalidField  Code = "invalidField"
	CodeMissingField  Code = "missingField"
	CodeNotPermitted  Code = "notPermitted" // the sender's role may not send this type
	CodeUnknownRun    Code = "unknownRun"   // only a runtime can begin a run
	CodeConflicting   Code = "conflicting"  // other bytes hold this identity
)

// Error is why an event is rejected.
type Error struct {
	Code    Code
	Message string
}

// Error returns the message, whose wording may change.
func (e *Error) Error() string { return e.Message }

func missing(field string) *Error {
	return &Error{CodeMissingField, "the required field " + field + " is missing or empty"}
}

func invalid(field, why string) *Error { return &Error{CodeInvalidField, field + " " + why} }

// required takes pairs of a field's name and its value.
func required(pairs ...string) *Error {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] == "" {
			return missing(pairs[i])
		}
	}
	return nil
}
