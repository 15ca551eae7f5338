package events

// For the tests of the schemas, which also need package huoban.
type (
	Envelope          = envelope
	Payload           = payload
	ScopedDeclaration = scopedDeclaration
	AllowList         = allowList
)

var NewData = newData
