package api

import "github.com/huoban-ledger/hbledger/events"

type route struct {
	pattern string
	// roles may use the route. With none it needs no token.
	roles  []events.Role
	handle func(*call) error
}

var (
	anyone []events.Role
	// senders includes runtimes, which see only their own runs.
	senders   = []events.Role{events.Runtime, events.Approver, events.Auditor, events.Admin}
	recorders = []events.Role{events.Runtime, events.Admin}
	deciders  = []events.Role{events.Runtime, events.Approver, events.Admin}
	auditors  = []events.Role{events.Auditor, events.Admin}
	operators = []events.Role{events.Admin}
)

// A new route also needs an entry in reference, from which the OpenAPI document is derived, and a request in the
// tries of routes_test.go. That test fails without either.
var routes = []route{
	{"GET /healthz", anyone, getHealth},
	{"GET /readyz", anyone, getReady},
	{"GET /metrics", auditors, getMetrics},
	{"GET /v1/openapi.json", senders, getOpenAPI},

	{"POST /v1/events", senders, postEvents},
	{"POST /v1/events/stored", recorders, postStoredEvents},
	{"GET /v1/calls", recorders, getCalls},
	{"POST /v1/calls", recorders, postCalls},
	{"GET /v1/terms", recorders, getTerms},
	{"GET /v1/whoami", senders, getWhoami},
	{"POST /v1/console/links", senders, postSignInLink},

	{"GET /v1/runs", senders, masked(reading(getRuns))},
	{"GET /v1/resolve", senders, reading(getResolve)},
	{"GET /v1/runs/{run}", senders, masked(reading(getRun))},
	{"GET /v1/runs/{run}/replay", senders, masked(reading(getReplay))},
	{"GET /v1/runs/{run}/flagged", senders, masked(reading(getFlagged))},
	{"GET /v1/runs/{run}/checkpoint", senders, masked(reading(getCheckpoint))},
	{"GET /v1/runs/{run}/decision", senders, masked(getDecision)},
	{"POST /v1/runs/{run}/decision", deciders, masked(postDecision)},
	{"GET /v1/effects", senders, masked(reading(getEffects))},
	{"POST /v1/commits", senders, masked(reading(postCommits))},
	{"GET /v1/checkpoints", senders, masked(reading(getCheckpoints))},
	{"GET /v1/findings", senders, masked(reading(getFindings))},
	{"GET /v1/findings/{id}", senders, masked(reading(getFinding))},
	{"POST /v1/findings/{id}/acknowledgement", auditors, masked(postAcknowledgement)},
	{"POST /v1/acknowledgements", auditors, masked(postAcknowledgements)},
	{"GET /v1/overview", senders, masked(reading(getOverview))},

	{"GET /v1/rules", senders, getRules},
	{"PUT /v1/rules", operators, putRules},
	{"POST /v1/policy/check", senders, masked(reading(postPolicyCheck))},
	{"POST /v1/policy/explain", senders, masked(reading(postPolicyExplain))},
	{"POST /v1/whatif", auditors, masked(reading(postWhatIf))},

	{"GET /v1/head", senders, getHead},
	{"GET /v1/key", senders, getKey},
	{"GET /v1/proofs/inclusion", auditors, getInclusion},
	{"GET /v1/proofs/consistency", auditors, getConsistency},
	{"POST /v1/verify", auditors, postVerify},
	{"GET /v1/progress", auditors, getProgress},
	{"POST /v1/rebuild", operators, postRebuild},

	{"GET /v1/identities", operators, getIdentities},
	{"POST /v1/identities", operators, postIdentity},
	{"DELETE /v1/identities/{name}", operators, deleteIdentity},

	{"GET /v1/runs/{run}/statement", senders, reading(getStatement)},
	{"GET /v1/runs/{run}/attestation", senders, reading(getAttestation)},
	{"POST /v1/runs/{run}/signatures", senders, masked(postSignature)},
	{"POST /v1/runs/{run}/export", senders, reading(postExport)},

	{"GET /v1/keys", senders, getKeys},
	{"POST /v1/keys", operators, postRotation},

	// Leaves tell when each run was active and how much it did, and a runtime may see only its own runs.
	{"POST /v1/export", auditors, reading(postPeriodExport)},
	{"GET /v1/log/checkpoint", auditors, getLogHead},
	{"GET /v1/log/tile/{path...}", auditors, getTile},

	{"GET /v1/head/cosigned", senders, getCosignedHead},
	{"GET /v1/witnesses", auditors, getWitnesses},
	{"POST /v1/witnesses", operators, postWitness},
	{"DELETE /v1/witnesses/{name}", operators, deleteWitness},
	{"POST /v1/witnesses/submit", operators, postSubmission},

	{"GET /v1/alerts", auditors, getAlerts},
	{"GET /v1/alerts/stream", auditors, getAlertStream},

	{"GET /v1/webhooks", operators, getWebhooks},
	{"POST /v1/webhooks", operators, postWebhook},
	{"DELETE /v1/webhooks/{name}", operators, deleteWebhook},
	{"POST /v1/webhooks/{name}/resume", operators, postWebhookResume},
	{"POST /v1/webhooks/{name}/test", operators, postWebhookTest},

	{"GET /v1/status", auditors, getStatus},
	{"GET /v1/backup", operators, getBackup},
	{"POST /v1/epoch", operators, postEpoch},

	{"GET /v1/runs/{run}/erasure", operators, getErasure},
	{"POST /v1/runs/{run}/erasure", operators, postErasure},
	// Strays have routes of their own, so that no empty name can mean them by mistake.
	{"GET /v1/strays/erasure", operators, getErasure},
	{"POST /v1/strays/erasure", operators, postErasure},

	{"GET /v1/holds", auditors, getHolds},
	{"POST /v1/holds", operators, postHold},
	{"POST /v1/holds/release", operators, postRelease},

	{"GET /v1/cluster/accounts", operators, getAccounts},
	{"GET /v1/cluster/replicas", auditors, getReplicas},
	{"PUT /v1/cluster/replicas/{name}", operators, putReplica},
	{"DELETE /v1/cluster/replicas/{name}", operators, deleteReplica},
}
