package api

import (
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts/webhook"
)

// answerWebhooks answers with what do makes of the endpoints.
func answerWebhooks[T any](c *call, do func(*webhook.Dispatcher) (T, error)) error {
	webhooks, err := c.service.Alerter.Webhooks(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(do(webhooks))
}

func getWebhooks(c *call) error {
	return answerWebhooks(c, func(d *webhook.Dispatcher) (list apiv1.List[apiv1.WebhookStatus], err error) {
		list.Items, err = d.List(c.ctx)
		return list, err
	})
}

func postWebhook(c *call) error {
	var request apiv1.NewWebhook
	if err := c.decode(&request); err != nil {
		return err
	}
	return answerWebhooks(c, func(d *webhook.Dispatcher) (apiv1.WebhookStatus, error) {
		return d.Add(c.ctx, request.WebhookSettings, request.WebhookStart)
	})
}

func deleteWebhook(c *call) error {
	return answerWebhooks(c, func(d *webhook.Dispatcher) (apiv1.WebhookStatus, error) {
		return d.Remove(c.ctx, c.r.PathValue("name"))
	})
}

func postWebhookResume(c *call) error {
	var start apiv1.WebhookStart
	if err := c.decodeOptional(&start); err != nil {
		return err
	}
	return answerWebhooks(c, func(d *webhook.Dispatcher) (apiv1.WebhookStatus, error) {
		return d.Resume(c.ctx, c.r.PathValue("name"), start)
	})
}

func postWebhookTest(c *call) error {
	return answerWebhooks(c, func(d *webhook.Dispatcher) (apiv1.WebhookTested, error) {
		return d.Test(c.ctx, c.r.PathValue("name"), c.service.Ledger.Origin())
	})
}
