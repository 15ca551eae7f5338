package api

import (
	"errors"
	"net/http"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts/webhook"
)

// NewWebhook is a request to add an endpoint.
type NewWebhook struct {
	webhook.Settings
	webhook.Start
}

// answerWebhooks answers with what do makes of the endpoints.
func answerWebhooks[T any](c *call, do func(*webhook.Dispatcher) (T, error)) error {
	webhooks, err := c.service.Webhooks(c.ctx)
	if err != nil {
		return err
	}
	switch result, err := do(webhooks); {
	case err == nil:
		return c.answer(result)
	case errors.Is(err, webhook.ErrInvalid):
		return &refusal{http.StatusBadRequest, err}
	case errors.Is(err, webhook.ErrUnknown):
		return &refusal{http.StatusNotFound, err}
	case errors.Is(err, webhook.ErrExists):
		return &refusal{http.StatusConflict, err}
	default:
		return err
	}
}

func getWebhooks(c *call) error {
	return answerWebhooks(c, func(d *webhook.Dispatcher) (list List[webhook.Status], err error) {
		list.Items, err = d.List(c.ctx)
		return list, err
	})
}

func postWebhook(c *call) error {
	var request NewWebhook
	if err := c.decode(&request); err != nil {
		return err
	}
	return answerWebhooks(c, func(d *webhook.Dispatcher) (webhook.Status, error) {
		return d.Add(c.ctx, request.Settings, request.Start)
	})
}

func deleteWebhook(c *call) error {
	return answerWebhooks(c, func(d *webhook.Dispatcher) (webhook.Status, error) { return d.Remove(c.ctx, c.r.PathValue("name")) })
}

func postWebhookResume(c *call) error {
	var start webhook.Start
	if err := c.decodeOptional(&start); err != nil {
		return err
	}
	return answerWebhooks(c, func(d *webhook.Dispatcher) (webhook.Status, error) {
		return d.Resume(c.ctx, c.r.PathValue("name"), start)
	})
}

func postWebhookTest(c *call) error {
	return answerWebhooks(c, func(d *webhook.Dispatcher) (webhook.Tested, error) {
		return d.Test(c.ctx, c.r.PathValue("name"), c.service.Ledger.Origin())
	})
}
