module github.com/huoban-ledger/hbledger/cmd/hbledger/interop/intoto

go 1.26.0

require (
	github.com/in-toto/attestation v1.2.0
	google.golang.org/protobuf v1.36.12
)
