package api

import (
	"slices"

	"github.com/huoban-ledger/hbledger/events"
)

// A new route also needs an entry in reference.go, and one in routes_test.go.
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
	deciders  = []events.Role{events.Runtime, events.Approver, events.Admin}
	auditors  = []events.Role{events.Auditor, events.Admin}
	operators = []events.Role{events.Admin}
)

var routes = slices.Concat(coreRoutes, callRoutes, evidenceRoutes, transparencyRoutes, operationRoutes, erasureRoutes, alertRoutes, clusterRoutes)

var coreRoutes = []route{
	{"GET /healthz", anyone, getHealth},
	{"GET /readyz", anyone, getReady},
	{"GET /v1/openapi.json", senders, getOpenAPI},

	{"POST /v1/events", senders, postEvents},
	{"GET /v1/whoami", senders, getWhoami},
	{"POST /v1/console/links", senders, postSignInLink},

	{"GET /v1/runs", senders, getRuns},
	{"GET /v1/resolve", senders, getResolve},
	{"GET /v1/runs/{run}", senders, getRun},
	{"GET /v1/runs/{run}/replay", senders, getReplay},
	{"GET /v1/runs/{run}/decision", senders, getDecision},
	{"POST /v1/runs/{run}/decision", deciders, postDecision},
	{"GET /v1/checkpoints", senders, getCheckpoints},
	{"GET /v1/findings", senders, getFindings},
	{"GET /v1/findings/{id}", senders, getFinding},
	{"POST /v1/findings/{id}/acknowledgement", auditors, postAcknowledgement},

	{"GET /v1/rules", senders, getRules},
	{"PUT /v1/rules", operators, putRules},
	{"POST /v1/policy/check", senders, postPolicyCheck},
	{"POST /v1/whatif", auditors, postWhatIf},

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
}
