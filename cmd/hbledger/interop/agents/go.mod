module github.com/huoban-ledger/hbledger/cmd/hbledger/interop/agents

go 1.26.0
