package api

import (
	"net/http"
	"time"

	"github.com/huoban-ledger/hbledger/events"
)

// Link signs in to the console once.
type Link struct {
	URL       string        `json:"url"`
	Sender    events.Sender `json:"sender"`
	ExpiresAt time.Time     `json:"expiresAt"`
}

func postSignInLink(c *call) error {
	if c.api.SignInLink == nil {
		return refuse(http.StatusConflict, "the console is part of the service, and none is running; start `hbledger serve`")
	}
	return c.answer(c.api.SignInLink(c.sender, bearerToken(c.r)))
}
