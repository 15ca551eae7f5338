package api

import (
	"crypto/sha256"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

// postStoredEvents answers for those of the runs that have any event of the runtime's. It holds one run's at a time.
func postStoredEvents(c *call) error { return c.readRecords(c.answerStoredEvents) }

func (c *call) answerStoredEvents() error {
	var asked apiv1.Subjects
	if err := c.decode(&asked); err != nil {
		return err
	}
	slices.Sort(asked.Subjects)
	return c.streamList(func(list *listWriter) error {
		for _, subject := range slices.Compact(asked.Subjects) {
			stored, err := c.storedEvents(subject, asked.Source)
			if err == nil && stored.Digests != nil {
				err = list.item(stored)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *call) storedEvents(subject, source string) (apiv1.StoredEvents, error) {
	stored, runtime := apiv1.StoredEvents{Subject: subject}, c.runtime()
	for raw, err := range c.service.Ledger.RunRecords(record.RunKey(runtime.Run(subject)), 0) {
		var body record.Body
		if err == nil && raw.Body != nil {
			body, err = record.ParseBody(raw.Body)
		}
		if err != nil {
			return stored, err
		}
		if body.Sender != runtime {
			continue
		}
		if leaf, _ := record.ParseLeaf(raw.Leaf); source != "" && leaf.Kind == record.KindEvent && gjson.GetBytes(body.Bytes, "source").Str == source {
			stored.Events = append(stored.Events, slices.Clone(body.Bytes))
		}
		digest := sha256.Sum256(body.Bytes)
		if stored.Digests = append(stored.Digests, digest[:]); redact.HasMask(body.Bytes) {
			stored.Masked = append(stored.Masked, slices.Clone(body.Bytes))
		}
	}
	return stored, c.ctx.Err()
}
