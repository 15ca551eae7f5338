package broker

import (
	"fmt"

	"github.com/huoban-ledger/hbledger/events"
)

// The service's accounts. Only the service connects to them.
const (
	// ledgerAccount holds the stream that orders all that enters the ledger.
	ledgerAccount = "HBLEDGER"
	// alertsAccount holds the alerts stream, and must hold no other. Whoever may create a consumer chooses the subject
	// that the server delivers to, and no permission applies to that.
	alertsAccount = "HBLEDGER_ALERTS"
)

// AccountOf names the account that a sender connects to.
func AccountOf(sender events.Sender) string {
	return fmt.Sprintf("%s_%s_%s", ledgerAccount, sender.Role, sender.Name)
}

// Import is a subject that one of the service's accounts exports to a sender's, under the same name.
type Import struct {
	Account string
	Kind    ImportKind
	Subject string
}

// ImportKind says which way messages go.
type ImportKind int

// The kinds. NATS calls the first a stream, and the others services with the response types singleton and stream.
const (
	// Feed is heard by the sender.
	Feed ImportKind = iota
	// Request is published by the sender, and gets at most one answer.
	Request
	// StreamedRequest is published by the sender, and gets any number of answers.
	StreamedRequest
)

// ImportsOf lists all that a sender can reach outside its own account.
func ImportsOf(sender events.Sender) []Import {
	imports := []Import{{ledgerAccount, Request, sender.InSubject()}, {ledgerAccount, Feed, sender.ReceiptsSubject()}}
	switch sender.Role {
	case events.Runtime:
		return append(imports, Import{ledgerAccount, Request, sender.AskSubject()}, Import{ledgerAccount, Feed, sender.DecisionsSubject()})
	case events.Auditor:
		return append(imports, readingAlerts...)
	case events.Admin:
		return append(append(imports, readingAlerts...), listingConsumers...)
	}
	return imports
}

// readingAlerts is the part of JetStream's API that reads a stream and keeps consumers of it.
var readingAlerts = []Import{
	{alertsAccount, Request, "$JS.API.INFO"},
	{alertsAccount, Request, "$JS.API.STREAM.NAMES"},
	{alertsAccount, Request, "$JS.API.STREAM.LIST"},
	{alertsAccount, Request, "$JS.API.STREAM.INFO." + AlertsStream},
	{alertsAccount, Request, "$JS.API.STREAM.MSG.GET." + AlertsStream},
	{alertsAccount, StreamedRequest, directGet},
	{alertsAccount, StreamedRequest, directGet + ".>"},
	{alertsAccount, Request, "$JS.API.CONSUMER.CREATE." + AlertsStream},
	{alertsAccount, Request, "$JS.API.CONSUMER.CREATE." + AlertsStream + ".>"},
	{alertsAccount, Request, "$JS.API.CONSUMER.DURABLE.CREATE." + AlertsStream + ".*"},
	{alertsAccount, Request, "$JS.API.CONSUMER.INFO." + AlertsStream + ".*"},
	{alertsAccount, Request, "$JS.API.CONSUMER.DELETE." + AlertsStream + ".*"},
	{alertsAccount, StreamedRequest, "$JS.API.CONSUMER.MSG.NEXT." + AlertsStream + ".*"},
	{alertsAccount, StreamedRequest, "$JS.ACK.>"},
	{alertsAccount, Request, "$JS.FC.>"},
	// Push consumers deliver here. The service's own answers come under AlertsInbox instead.
	{alertsAccount, Feed, "_INBOX.>"},
}

var listingConsumers = []Import{
	{alertsAccount, Request, "$JS.API.CONSUMER.NAMES." + AlertsStream},
	{alertsAccount, Request, "$JS.API.CONSUMER.LIST." + AlertsStream},
}
