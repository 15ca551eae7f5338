package api

import (
	"slices"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// reference describes each route, by its pattern: an id, a summary, the parameters, the request and the answer.
var reference = map[string]operation{
	"GET /healthz":           {"getHealth", "Answers while the process runs", nil, nil, plain},
	"GET /readyz":            {"getReady", "Answers 503 while ingest has stopped, or a part of the pipeline is stuck", nil, nil, plain},
	"GET /metrics":           {"getMetrics", "Prometheus metrics", nil, nil, plain},
	"GET /v1/openapi.json":   {"getOpenAPI", "This document", nil, nil, object{}},
	"GET /v1/whoami":         {"whoami", "The sender that the token belongs to", nil, nil, events.Sender{}},
	"POST /v1/console/links": {"makeSignInLink", "Make a link that signs in to the console once, as the sender", nil, nil, apiv1.Link{}},

	"POST /v1/events": {"sendEvents", "Send CloudEvents, and get their receipts once they are committed",
		[]param{inQuery("as", "An admin may send as the runtime `local`.", enumSchema(apiv1.Local.Name))},
		either{cloudEvent{}, []cloudEvent{}}, events.Receipts{}},
	"POST /v1/events/stored": {"findStoredEvents", "In what form the ledger has the events of some of the runtime's runs", nil, apiv1.Subjects{}, apiv1.List[apiv1.StoredEvents]{}},
	"GET /v1/calls": {"getCalls", "What a run already has from an adapter's source",
		[]param{required(inQuery("subject", "The runtime's name for the run.", textSchema)), required(inQuery("source", "The events' source.", textSchema))},
		nil, apiv1.Recorded{}},
	"POST /v1/calls": {"findCalls", "Which of some events a run already has; records nothing", nil, apiv1.CallsQuestion{}, apiv1.Recorded{}},
	"GET /v1/terms": {"getTerms", "What a run's next call is judged by, for a hook to judge it on its own machine",
		[]param{required(inQuery("subject", "The runtime's name for the run.", textSchema)),
			inQuery("callDigest", "Also find the run's latest checkpoint with this digest.", textSchema),
			inQuery("call", "Also say whether this call has a use of that checkpoint.", textSchema)}, nil, apiv1.Terms{}},

	"GET /v1/runs": {"listRuns", "Runs, the worst first and then the latest", slices.Concat([]param{
		viewParam(apiv1.ViewRun), runParam, inQuery("byOpen", "Sort by the worst finding that is open.", flagSchema),
	}, filterParams, countedParams),
		nil, either{apiv1.CountedList[projections.Document]{}, apiv1.CountedList[projections.Summary]{}}},
	"GET /v1/resolve": {"resolveRun", "The full name of the run that a person means",
		[]param{required(inQuery("name", "A full name, a subject, or the start of either.", textSchema))}, nil, apiv1.Resolved{}},
	"GET /v1/runs/{run}": {"getRun", "A run, as a Huoban Run", []param{viewParam(apiv1.ViewFull)}, nil, either{projections.Document{}, projections.Summary{}}},
	"GET /v1/runs/{run}/flagged": {"listFlaggedCalls", "The tool calls that raised findings, in plain words, the worst first",
		[]param{inQuery("severity", "The least severity to list; `low` by default.", textSchema), replayEndParam}, nil, apiv1.List[apiv1.FlaggedCall]{}},
	"GET /v1/runs/{run}/replay": {"replayRun", "A run's records with what each did, and the run as it stands after them",
		slices.Concat([]param{replayEndParam, inQuery("position", "Send only these records.", &jsonschema.Schema{Type: "array", Items: countSchema})}, pageParams),
		nil, struct {
			apiv1.List[apiv1.Moment]
			Run *projections.Document `json:"run,omitzero"`
		}{}},

	"GET /v1/effects": {"searchEffects", "Effects of all runs, the latest first", slices.Concat([]param{
		inQuery("type", "A type of effect. `unknown` includes those outside the vocabulary.", enumSchema(events.Vocabulary()...)),
		inQuery("target", "The whole target, as recorded; `*` matches anything.", textSchema),
		inQuery("risk", "A risk tag.", textSchema),
		inQuery("commit", "The full or abbreviated id of a commit that the effect made or pushed.", textSchema),
		inQuery("firstSeen", "Only the first effect to name each host, package, secret and tool in the selected runs.", flagSchema),
		inQuery("describe", "Add `summary` and `runTitle`, which say in plain words what each did, and where.", flagSchema),
		inQuery("since", "The effect's time is no earlier than "+timeForms, textSchema),
		inQuery("until", "It is no later than "+timeForms, textSchema),
		runParam, inQuery("phase", "The run's phase.", enumSchema(runPhases...)),
		inQuery("severity", "The run has a finding of at least this severity.", severitySchema),
		inQuery("finding", "It has one of this type.", enumSchema(projections.FindingTypes()...)),
		inQuery("state", "It has one in this state.", enumSchema(findingStates...)),
	}, ownerParams, countedParams), nil, apiv1.CountedList[apiv1.Effect]{}},
	"POST /v1/commits": {"findCommits", "The runs that made or pushed some git commits; records nothing", ownerParams,
		apiv1.CommitsQuestion{}, apiv1.List[apiv1.Commit]{}},

	"GET /v1/checkpoints": {"listCheckpoints", "Checkpoints that wait for a decision, the oldest first",
		slices.Concat([]param{runParam, inQuery("all", "Add those that expired, or whose run has ended.", flagSchema),
			inQuery("search", "Words that must all be in its run, reason, scope or details, in any letter case.", textSchema)}, ownerParams, countedParams),
		nil, apiv1.CountedList[apiv1.Checkpoint]{}},
	"GET /v1/runs/{run}/checkpoint": {"getCheckpoint", "One checkpoint, as an approver sees it",
		[]param{required(inQuery("checkpoint", "Its name.", textSchema))}, nil, apiv1.Checkpoint{}},
	"GET /v1/runs/{run}/decision": {"awaitDecision", "A checkpoint's state, at once or when it is decided", []param{
		required(inQuery("checkpoint", "Its name.", textSchema)), inQuery("wait", "How long to wait, such as `30s`; at most 50 s.", textSchema),
		inQuery("after", "Wait for a decision after this position.", countSchema),
	}, nil, events.Decision{}},
	"POST /v1/runs/{run}/decision": {"decide", "Decide a checkpoint; with its upTo, 409 if somebody has decided since", nil, events.CheckpointDecided{}, projections.Checkpoint{}},

	"GET /v1/findings": {"listFindings", "Findings, the worst first and then the latest", slices.Concat([]param{
		runParam, describeFindingParam, inQuery("atMost", "The worst severity.", severitySchema),
	}, filterParams, countedParams), nil, apiv1.CountedList[apiv1.Finding]{}},
	"GET /v1/findings/{id}": {"getFinding", "A finding", []param{describeFindingParam}, nil, apiv1.Finding{}},
	"POST /v1/findings/{id}/acknowledgement": {"acknowledge", "Acknowledge a finding as expected, falseAlarm or incident; give the `upTo` that it had when it was read",
		nil, acknowledgement{}, apiv1.Finding{}},
	"POST /v1/acknowledgements": {"acknowledgeSeveral", "Acknowledge several findings; an item with `refused` had changed, and is left as it was",
		nil, apiv1.Acknowledgements{}, apiv1.List[apiv1.Acknowledged]{}},
	"GET /v1/overview": {"getOverview", "Runs and open findings by day, where most are open, and which senders are silent",
		[]param{inQuery("until", "The last of the 28 days: "+timeForms+" By default today, or the last day with a run if these have none.", textSchema)},
		nil, apiv1.Overview{}},

	"GET /v1/alerts": {"listAlerts", "Alerts, the oldest first", slices.Concat(alertParams, pageParams), nil, apiv1.List[apiv1.Alert]{}},
	"GET /v1/alerts/stream": {"followAlerts", "Alerts as server-sent events, without end",
		slices.Concat(alertParams, []param{afterParam, {name: "Last-Event-ID", in: "header", meaning: "Takes the place of `after`.", schema: textSchema}}),
		nil, media("text/event-stream")},
	"GET /v1/webhooks":                {"listWebhooks", "Webhook endpoints and their state", nil, nil, apiv1.List[apiv1.WebhookStatus]{}},
	"POST /v1/webhooks":               {"addWebhook", "Add an endpoint; its secret is shown this once", nil, apiv1.NewWebhook{}, apiv1.WebhookStatus{}},
	"DELETE /v1/webhooks/{name}":      {"removeWebhook", "Remove an endpoint", nil, nil, apiv1.WebhookStatus{}},
	"POST /v1/webhooks/{name}/resume": {"resumeWebhook", "Try an endpoint again at once", nil, optional{apiv1.WebhookStart{}}, apiv1.WebhookStatus{}},
	"POST /v1/webhooks/{name}/test":   {"testWebhook", "Send an endpoint a test alert", nil, nil, apiv1.WebhookTested{}},

	"GET /v1/rules":           {"getRules", "The rules in force", nil, nil, apiv1.RulesInForce{}},
	"PUT /v1/rules":           {"applyRules", "Replace the rules", nil, record.Rules{}, apiv1.RulesInForce{}},
	"POST /v1/policy/check":   {"checkPolicy", "How an effect would be judged; records nothing", nil, apiv1.PolicyQuestion{}, projections.Verdict{}},
	"POST /v1/policy/explain": {"explainPolicy", "How a call's effects would be judged, and why; records nothing", nil, apiv1.ExplainQuestion{}, apiv1.Explanation{}},
	"POST /v1/whatif": {"whatIf", "How other rules would change runs' findings; records nothing", slices.Concat([]param{
		inQuery("run", "Full names. Without any, the other parameters select the runs.", textsSchema), replayEndParam,
	}, runFilterParams, pageParams), record.Rules{}, apiv1.List[apiv1.Difference]{}},

	"GET /v1/runs/{run}/statement":   {"getStatement", "The bytes that a signature of the run covers", []param{statementParam(apiv1.AuditStatement)}, nil, object{}},
	"GET /v1/runs/{run}/attestation": {"attest", "A Sigstore bundle of a statement, signed by the ledger", []param{statementParam(apiv1.ProvenanceStatement)}, nil, object{}},
	"POST /v1/runs/{run}/signatures": {"attachSignature", "Fill a signature slot", nil, events.SignatureAttached{}, projections.Signature{}},
	"POST /v1/runs/{run}/export":     {"export", "The run's evidence bundle", nil, optional{apiv1.ExportRequest{}}, octets},
	"POST /v1/export": {"exportPeriod", "The evidence of every run with a record in a period, and the leaves that prove none is left out", []param{
		required(inQuery("since", "Received no earlier than "+timeForms, textSchema)), inQuery("until", "Received no later than "+timeForms, textSchema),
	}, optional{apiv1.ExportRequest{}}, media("application/zip")},

	"GET /v1/head":          {"getHead", "The signed head, as a C2SP signed note", nil, nil, plain},
	"GET /v1/head/cosigned": {"getCosignedHead", "The newest head that a witness has cosigned", nil, nil, plain},
	"GET /v1/proofs/inclusion": {"proveInclusion", "A leaf, and the proof that the tree holds it",
		[]param{required(inQuery("position", "The record's.", countSchema)), sizeParam}, nil, apiv1.Proof{}},
	"GET /v1/proofs/consistency": {"proveConsistency", "The proof that the tree extends a smaller one",
		[]param{required(inQuery("from", "The smaller tree's size.", countSchema)), sizeParam}, nil, apiv1.Proof{}},
	"GET /v1/log/checkpoint":     {"getLogHead", "The head with its cosignatures, as C2SP tlog-tiles serves it", nil, nil, plain},
	"GET /v1/log/tile/{path...}": {"getTile", "A tile of hashes or leaves, as C2SP tlog-tiles serves it", nil, nil, octets},
	"POST /v1/verify":            {"verify", "Check the whole ledger", nil, apiv1.VerifyRequest{}, apiv1.VerifyResult{}},

	"GET /v1/key":                 {"getKey", "The ledger's public key", nil, nil, apiv1.Key{}},
	"GET /v1/keys":                {"listKeys", "Every key that the ledger has had", nil, nil, apiv1.List[apiv1.KeyRecord]{}},
	"POST /v1/keys":               {"rotateKey", "Rotate to the given key, or to a new one", nil, apiv1.RotationRequest{}, apiv1.Rotated{}},
	"GET /v1/witnesses":           {"listWitnesses", "Witnesses and their state", nil, nil, apiv1.List[apiv1.WitnessStatus]{}},
	"POST /v1/witnesses":          {"addWitness", "Add a witness, and submit the head", nil, apiv1.WitnessRequest{}, apiv1.List[apiv1.WitnessStatus]{}},
	"DELETE /v1/witnesses/{name}": {"removeWitness", "Remove a witness", nil, nil, apiv1.WitnessStatus{}},
	"POST /v1/witnesses/submit":   {"submitHead", "Submit the head to every witness now", nil, nil, apiv1.List[apiv1.WitnessStatus]{}},

	"GET /v1/cluster/accounts":           {"getAccounts", "The senders' accounts, as configuration for an external NATS cluster", nil, nil, plain},
	"GET /v1/cluster/replicas":           {"listReplicas", "The replicas that the stream is kept for", nil, nil, apiv1.List[apiv1.Replica]{}},
	"PUT /v1/cluster/replicas/{name}":    {"expectReplica", "Keep the stream for a replica that has yet to start", nil, nil, apiv1.List[apiv1.Replica]{}},
	"DELETE /v1/cluster/replicas/{name}": {"removeReplica", "Stop keeping the stream for a replica", nil, nil, apiv1.List[apiv1.Replica]{}},

	"GET /v1/identities":           {"listIdentities", "Senders, revoked ones too", nil, nil, apiv1.List[apiv1.Identity]{}},
	"POST /v1/identities":          {"addIdentity", "Add a sender; its token is shown this once", nil, events.Sender{}, apiv1.Issued{}},
	"DELETE /v1/identities/{name}": {"revokeIdentity", "Revoke a sender's token", nil, nil, apiv1.Revoked{}},

	"GET /v1/status":   {"getStatus", "The state of the ledger, its stream and its disk", nil, nil, apiv1.Status{}},
	"GET /v1/progress": {"getProgress", "How far the projections have followed the ledger", nil, nil, apiv1.Progress{}},
	"POST /v1/rebuild": {"rebuild", "Derive the projections from the ledger again", nil, nil, apiv1.Rebuilt{}},
	"GET /v1/backup": {"backUp", "A backup of the data directory",
		[]param{inQuery("keys", "Add the signing keys, which only a command on the data directory may.", flagSchema)}, nil, media("application/zip")},
	"POST /v1/epoch": {"publishEpoch", "Continue on a stream that was purged, recreated or rewound", nil, apiv1.EpochRequest{}, record.Epoch{}},

	"GET /v1/runs/{run}/erasure":  {"getErasure", "What erasing a run would remove, or how its erasure stands", nil, nil, apiv1.Erasure{}},
	"POST /v1/runs/{run}/erasure": {"erase", "Erase a run's content, which cannot be undone", nil, apiv1.NewErasure{}, apiv1.Erasure{}},
	"GET /v1/strays/erasure":      {"getStrayErasure", "What erasing the rejected records of no run would remove", nil, nil, apiv1.Erasure{}},
	"POST /v1/strays/erasure":     {"eraseStrays", "Erase the rejected records of no run", nil, apiv1.NewErasure{}, apiv1.Erasure{}},
	"GET /v1/holds":               {"listHolds", "The legal holds in force", nil, nil, apiv1.List[apiv1.Hold]{}},
	"POST /v1/holds":              {"placeHold", "Place a legal hold on a run, or with none on the whole ledger", nil, apiv1.HoldChange{}, apiv1.Hold{}},
	"POST /v1/holds/release":      {"releaseHold", "Release a legal hold", nil, apiv1.HoldChange{}, apiv1.Hold{}},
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

func inQuery(name, meaning string, schema *jsonschema.Schema) param {
	return param{name: name, meaning: meaning, schema: schema}
}

const timeForms = "a time, a day in UTC, or how long ago, such as `90m`, `7d` or `2w`."

var (
	runParam             = inQuery("run", "A run's full name.", textSchema)
	describeFindingParam = inQuery("describe", "Add `occurrence` and `runTitle`, and fill in `reopenedBy`: what raised and what reopened it, in plain words.", flagSchema)
	severityParam        = inQuery("severity", "The least severity.", severitySchema)
	afterParam           = inQuery("after", "The cursor that the previous page gave as `next`.", textSchema)
	sizeParam            = inQuery("size", "The tree's size; by default the ledger's.", countSchema)
	replayEndParam       = inQuery("until", "Where the replay ends: a position, "+timeForms, textSchema)

	pageParams    = []param{inQuery("limit", "The most items to send; without it, all.", countSchema), afterParam}
	countedParams = slices.Concat(pageParams, []param{inQuery("count", "Add `count`: the total, and where the page lies.", flagSchema)})
	ownerParams   = []param{
		inQuery("name", "The start of a run's subject or full name, in any letter case.", textSchema),
		inQuery("sender", "The name of the runtime that sent the run.", textSchema),
		inQuery("runtime", "That name, or the run's label `runtime`, such as `codex`.", textSchema),
		inQuery("label", "`NAME=VALUE`; a run must have each.", textsSchema),
	}

	runFilterParams = slices.Concat(ownerParams, []param{
		severityParam,
		inQuery("type", "A type of finding.", enumSchema(projections.FindingTypes()...)),
		inQuery("state", "A finding's state.", enumSchema(findingStates...)),
		inQuery("phase", "The run's phase.", enumSchema(runPhases...)),
		inQuery("since", "Last seen no earlier than "+timeForms, textSchema),
	})
	filterParams = slices.Concat(runFilterParams, []param{inQuery("until", "First seen no later than "+timeForms, textSchema)})

	alertParams = []param{
		severityParam, runParam,
		inQuery("type", "Types of finding, or `CheckpointWaiting` or `LedgerFault`.", textsSchema),
		inQuery("last", "Without `after`, begin with this many of the newest.", countSchema),
	}
)

func viewParam(byDefault string) param {
	return inQuery("view", "`summary` is a RunSummary, `run` a Run without its lists of effects, and `full` one with them.",
		choiceSchema(byDefault, apiv1.ViewSummary, apiv1.ViewRun, apiv1.ViewFull))
}

func statementParam(byDefault string) param {
	return inQuery("type", "Which statement.", choiceSchema(byDefault, apiv1.AuditStatement, apiv1.ProvenanceStatement))
}

func choiceSchema(byDefault string, words ...string) *jsonschema.Schema {
	schema := enumSchema(words...)
	schema.Default = strconv.AppendQuote(nil, byDefault)
	return schema
}
