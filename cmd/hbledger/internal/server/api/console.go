package api

import "net/http"

func postSignInLink(c *call) error {
	if c.api.SignInLink == nil {
		return refuse(http.StatusConflict, "the console is part of the service, and none is running; start `hbledger serve`")
	}
	return c.answer(c.api.SignInLink(c.sender, bearerToken(c.r)))
}
