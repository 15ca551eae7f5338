package datadir

const witnessesFile = "witnesses.json"

// Witnesses is the file of witnesses and their newest cosignatures.
func (d Dir) Witnesses() string { return d.Path(witnessesFile) }
