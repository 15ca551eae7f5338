package api

import (
	"slices"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/alerts/webhook"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/cluster"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/identity"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/store"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/witness"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// reference describes each route, by its pattern: an id, a summary, the parameters, the request and the answer.
var reference = map[string]operation{
	"GET /healthz":           {"getHealth", "Answers while the process runs", nil, nil, plain},
	"GET /readyz":            {"getReady", "Answers 503 while ingest has stopped", nil, nil, plain},
	"GET /metrics":           {"getMetrics", "Prometheus metrics", nil, nil, plain},
	"GET /v1/openapi.json":   {"getOpenAPI", "This document", nil, nil, object{}},
	"GET /v1/whoami":         {"whoami", "The sender that the token belongs to", nil, nil, events.Sender{}},
	"POST /v1/console/links": {"makeSignInLink", "Make a link that signs in to the console once, as the sender", nil, nil, Link{}},

	"POST /v1/events": {"sendEvents", "Send CloudEvents, and get their receipts once they are committed",
		[]param{query("as", "An admin may send as the runtime `local`.", enumSchema(identity.Local.Name))},
		either{cloudEvent{}, []cloudEvent{}}, events.Receipts{}},
	"GET /v1/calls": {"getCalls", "What a run already has from an adapter's source",
		[]param{needed(query("subject", "The runtime's name for the run.", textSchema)), needed(query("source", "The events' source.", textSchema))},
		nil, hookspool.Recorded{}},

	"GET /v1/runs": {"listRuns", "Runs, the worst first and then the latest", slices.Concat([]param{viewParam(ViewRun), runParam}, filterParams, pageParams),
		nil, either{List[projections.Document]{}, List[projections.Summary]{}}},
	"GET /v1/resolve": {"resolveRun", "The full name of the run that a person means",
		[]param{needed(query("name", "A full name, a subject, or the start of either.", textSchema))}, nil, Resolved{}},
	"GET /v1/runs/{run}": {"getRun", "A run, as a Huoban Run", []param{viewParam(ViewFull)}, nil, either{projections.Document{}, projections.Summary{}}},
	"GET /v1/runs/{run}/replay": {"replayRun", "A run's records with what each did, and the run as it stands after them",
		slices.Concat([]param{replayEndParam, query("position", "Send only these records.", object{"type": "array", "items": countSchema})}, pageParams),
		nil, struct {
			List[service.Moment]
			Run *projections.Document `json:"run,omitzero"`
		}{}},

	"GET /v1/checkpoints": {"listCheckpoints", "Checkpoints that wait for a decision, the oldest first",
		slices.Concat([]param{runParam, query("all", "Add those that expired, or whose run has ended.", flagSchema)}, ownerParams, pageParams),
		nil, List[store.Checkpoint]{}},
	"GET /v1/runs/{run}/decision": {"awaitDecision", "A checkpoint's state, at once or when it is decided", []param{
		needed(query("checkpoint", "Its name.", textSchema)), query("wait", "How long to wait, such as `30s`; at most 50 s.", textSchema),
		query("after", "Wait for a decision after this position.", countSchema),
	}, nil, events.Decision{}},
	"POST /v1/runs/{run}/decision": {"decide", "Decide a checkpoint", nil, events.CheckpointDecided{}, projections.Checkpoint{}},

	"GET /v1/findings":      {"listFindings", "Findings, the worst first and then the latest", slices.Concat([]param{runParam}, filterParams, pageParams), nil, List[store.Finding]{}},
	"GET /v1/findings/{id}": {"getFinding", "A finding", nil, nil, store.Finding{}},
	"POST /v1/findings/{id}/acknowledgement": {"acknowledge", "Acknowledge a finding as expected, falseAlarm or incident", nil, struct {
		Disposition string `json:"disposition,omitempty"`
		Note        string `json:"note,omitempty"`
	}{}, store.Finding{}},

	"GET /v1/alerts": {"listAlerts", "Alerts, the oldest first", slices.Concat(alertParams, pageParams), nil, List[alerts.Alert]{}},
	"GET /v1/alerts/stream": {"followAlerts", "Alerts as server-sent events, without end",
		slices.Concat(alertParams, []param{afterParam, {name: "Last-Event-ID", in: "header", meaning: "Takes the place of `after`.", schema: textSchema}}),
		nil, media("text/event-stream")},
	"GET /v1/webhooks":                {"listWebhooks", "Webhook endpoints and their state", nil, nil, List[webhook.Status]{}},
	"POST /v1/webhooks":               {"addWebhook", "Add an endpoint; its secret is shown this once", nil, NewWebhook{}, webhook.Status{}},
	"DELETE /v1/webhooks/{name}":      {"removeWebhook", "Remove an endpoint", nil, nil, webhook.Status{}},
	"POST /v1/webhooks/{name}/resume": {"resumeWebhook", "Try an endpoint again at once", nil, optional{webhook.Start{}}, webhook.Status{}},
	"POST /v1/webhooks/{name}/test":   {"testWebhook", "Send an endpoint a test alert", nil, nil, webhook.Tested{}},

	"GET /v1/rules":         {"getRules", "The rules in force", nil, nil, service.RulesInForce{}},
	"PUT /v1/rules":         {"applyRules", "Replace the rules", nil, record.Rules{}, service.RulesInForce{}},
	"POST /v1/policy/check": {"checkPolicy", "How an effect would be judged; records nothing", nil, service.PolicyQuestion{}, projections.Verdict{}},
	"POST /v1/whatif": {"whatIf", "How other rules would change runs' findings; records nothing", slices.Concat([]param{
		query("run", "Full names. Without any, the other parameters select the runs.", textsSchema), replayEndParam,
	}, runFilterParams, pageParams), record.Rules{}, List[service.Difference]{}},

	"GET /v1/runs/{run}/statement":   {"getStatement", "The bytes that a signature of the run covers", []param{statementParam(service.AuditStatement)}, nil, object{}},
	"GET /v1/runs/{run}/attestation": {"attest", "A Sigstore bundle of a statement, signed by the ledger", []param{statementParam(service.ProvenanceStatement)}, nil, object{}},
	"POST /v1/runs/{run}/signatures": {"attachSignature", "Fill a signature slot", nil, events.SignatureAttached{}, projections.Signature{}},
	"POST /v1/runs/{run}/export":     {"export", "The run's evidence bundle", nil, optional{ExportRequest{}}, octets},

	"GET /v1/head":          {"getHead", "The signed head, as a C2SP signed note", nil, nil, plain},
	"GET /v1/head/cosigned": {"getCosignedHead", "The newest head that a witness has cosigned", nil, nil, plain},
	"GET /v1/proofs/inclusion": {"proveInclusion", "A leaf, and the proof that the tree holds it",
		[]param{needed(query("position", "The record's.", countSchema)), sizeParam}, nil, Proof{}},
	"GET /v1/proofs/consistency": {"proveConsistency", "The proof that the tree extends a smaller one",
		[]param{needed(query("from", "The smaller tree's size.", countSchema)), sizeParam}, nil, Proof{}},
	"GET /v1/log/checkpoint":     {"getLogHead", "The head with its cosignatures, as C2SP tlog-tiles serves it", nil, nil, plain},
	"GET /v1/log/tile/{path...}": {"getTile", "A tile of hashes or leaves, as C2SP tlog-tiles serves it", nil, nil, octets},
	"POST /v1/verify":            {"verify", "Check the whole ledger", nil, service.VerifyRequest{}, service.VerifyResult{}},

	"GET /v1/key":                 {"getKey", "The ledger's public key", nil, nil, Key{}},
	"GET /v1/keys":                {"listKeys", "Every key that the ledger has had", nil, nil, List[KeyRecord]{}},
	"POST /v1/keys":               {"rotateKey", "Rotate to the given key, or to a new one", nil, RotationRequest{}, Rotated{}},
	"GET /v1/witnesses":           {"listWitnesses", "Witnesses and their state", nil, nil, List[witness.Status]{}},
	"POST /v1/witnesses":          {"addWitness", "Add a witness, and submit the head", nil, WitnessRequest{}, List[witness.Status]{}},
	"DELETE /v1/witnesses/{name}": {"removeWitness", "Remove a witness", nil, nil, witness.Status{}},
	"POST /v1/witnesses/submit":   {"submitHead", "Submit the head to every witness now", nil, nil, List[witness.Status]{}},

	"GET /v1/cluster/accounts":           {"getAccounts", "The senders' accounts, as configuration for an external NATS cluster", nil, nil, plain},
	"GET /v1/cluster/replicas":           {"listReplicas", "The replicas that the stream is kept for", nil, nil, List[cluster.Replica]{}},
	"PUT /v1/cluster/replicas/{name}":    {"expectReplica", "Keep the stream for a replica that has yet to start", nil, nil, List[cluster.Replica]{}},
	"DELETE /v1/cluster/replicas/{name}": {"removeReplica", "Stop keeping the stream for a replica", nil, nil, List[cluster.Replica]{}},

	"GET /v1/identities":           {"listIdentities", "Senders, revoked ones too", nil, nil, List[identity.Identity]{}},
	"POST /v1/identities":          {"addIdentity", "Add a sender; its token is shown this once", nil, events.Sender{}, Issued{}},
	"DELETE /v1/identities/{name}": {"revokeIdentity", "Revoke a sender's token", nil, nil, Revoked{}},

	"GET /v1/status":   {"getStatus", "The state of the ledger, its stream and its disk", nil, nil, service.Status{}},
	"GET /v1/progress": {"getProgress", "How far the projections have followed the ledger", nil, nil, Progress{}},
	"POST /v1/rebuild": {"rebuild", "Derive the projections from the ledger again", nil, nil, Rebuilt{}},
	"GET /v1/backup": {"backUp", "A backup of the data directory",
		[]param{query("keys", "Add the signing keys, which only a command on the data directory may.", flagSchema)}, nil, media("application/zip")},
	"POST /v1/epoch": {"publishEpoch", "Continue on a stream that was purged, recreated or rewound", nil, EpochRequest{}, record.Epoch{}},

	"GET /v1/runs/{run}/erasure":  {"getErasure", "What erasing a run would remove, or how its erasure stands", nil, nil, service.Erasure{}},
	"POST /v1/runs/{run}/erasure": {"erase", "Erase a run's content, which cannot be undone", nil, NewErasure{}, service.Erasure{}},
	"GET /v1/strays/erasure":      {"getStrayErasure", "What erasing the rejected records of no run would remove", nil, nil, service.Erasure{}},
	"POST /v1/strays/erasure":     {"eraseStrays", "Erase the rejected records of no run", nil, NewErasure{}, service.Erasure{}},
	"GET /v1/holds":               {"listHolds", "The legal holds in force", nil, nil, List[service.Hold]{}},
	"POST /v1/holds":              {"placeHold", "Place a legal hold on a run, or with none on the whole ledger", nil, HoldChange{}, service.Hold{}},
	"POST /v1/holds/release":      {"releaseHold", "Release a legal hold", nil, HoldChange{}, service.Hold{}},
}

const (
	plain  media = "text/plain"
	octets media = "application/octet-stream"
)

// cloudEvent is the envelope. events/schemas has the data of each type.
type cloudEvent struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	Subject     string `json:"subject"`
	Seq         uint64 `json:"seq,omitzero"`
	Time        string `json:"time,omitempty"`
	Data        any    `json:"data,omitempty"`
}

var pathParams = map[string]string{
	"run":  "The full name, with its slashes as `%2F`.",
	"id":   "The finding's id.",
	"name": "Its name, percent-encoded.",
	"path": "The tile's, such as `0/000.p/7` or `entries/000`, with its slashes as they are.",
}

func query(name, meaning string, schema object) param {
	return param{name: name, meaning: meaning, schema: schema}
}

const momentForms = "a time, a day in UTC, or how long ago, such as `90m` or `7d`."

var (
	runParam       = query("run", "A run's full name.", textSchema)
	severityParam  = query("severity", "The least severity.", severitySchema)
	afterParam     = query("after", "The cursor that the previous page gave as `next`.", textSchema)
	sizeParam      = query("size", "The tree's size; by default the ledger's.", countSchema)
	replayEndParam = query("until", "Where the replay ends: a position, "+momentForms, textSchema)

	pageParams  = []param{query("limit", "The most items to send; without it, all.", countSchema), afterParam}
	ownerParams = []param{query("runtime", "A runtime's name.", textSchema), query("label", "`NAME=VALUE`; a run must have each.", textsSchema)}

	runFilterParams = slices.Concat(ownerParams, []param{
		severityParam,
		query("type", "A type of finding.", enumSchema(projections.FindingTypes()...)),
		query("state", "A finding's state.", enumSchema(projections.StateOpen, projections.StateAcknowledged, projections.StateErased)),
		query("phase", "The run's phase.", enumSchema(projections.PhaseRunning, projections.PhaseCompleted, projections.PhaseFailed,
			projections.PhaseAborted, projections.PhaseLapsed, projections.PhaseErased)),
		query("since", "Last seen no earlier than "+momentForms, textSchema),
	})
	filterParams = slices.Concat(runFilterParams, []param{query("until", "First seen no later than "+momentForms, textSchema)})

	alertParams = []param{
		severityParam, runParam,
		query("type", "Types of finding, or `LedgerFault`.", textsSchema),
		query("last", "Without `after`, begin with this many of the newest.", countSchema),
	}
)

func viewParam(standard string) param {
	return query("view", "`summary` is a RunSummary, `run` a Run without its lists of effects, and `full` one with them.",
		object{"type": "string", "enum": []string{ViewSummary, ViewRun, ViewFull}, "default": standard})
}

func statementParam(standard string) param {
	return query("type", "Which statement.", object{"type": "string", "enum": []string{service.AuditStatement, service.ProvenanceStatement}, "default": standard})
}
