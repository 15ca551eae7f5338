package api

import (
	"io"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

func getAccounts(c *call) error {
	return c.stream(plainText, func(w io.Writer) error { return c.service.Acts.WriteAccounts(c.ctx, w) })
}

func getReplicas(c *call) error { return c.answerReplicas(c.service.Member.Replicas(c.ctx)) }

func putReplica(c *call) error {
	return c.answerReplicas(c.service.Member.ExpectReplica(c.ctx, c.r.PathValue("name")))
}

func deleteReplica(c *call) error {
	return c.answerReplicas(c.service.Member.RemoveReplica(c.ctx, c.r.PathValue("name")))
}

func (c *call) answerReplicas(all []apiv1.Replica, err error) error {
	return c.reply(apiv1.List[apiv1.Replica]{Items: all}, err)
}
