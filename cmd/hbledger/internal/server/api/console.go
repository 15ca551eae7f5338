package api

import "github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"

func postSignInLink(c *call) error {
	if c.api.SignInLink == nil {
		return apiv1.Conflict("the console is part of the service, and none is running; start `hbledger serve`")
	}
	return c.answer(c.api.SignInLink(c.sender, bearerToken(c.r)))
}
