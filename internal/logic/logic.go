// Package logic lists the words that each logic version knows. It is pure.
//
// A run is judged for ever by the version that its rules record names, and signatures cover the result. A new word
// would change what old bytes mean: a tag that was ignored gains force, and its neighbours become misspellings. So the
// fold takes its words from a [Version], and never from the lists in package events, which are those of the newest.
// The lists of a released version are literal, and never change. Their order counts, in the search for the nearest word.
//
// To add a version:
//
//  1. List its words here. Tag each new field of a spec or an event since:"N". An event's new field or type must never
//     cause a rejection; events/later.go shows how.
//  2. Where a rule changes, keep the old reading, and choose between the two by the run's [Version.Number].
//  3. Add its scenarios. At its release, "go test ./projections -run Frozen -freeze" records its results.
//
// A test then fails if one of those results changes, as it may with a new release of the glob or JSON library.
package logic

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// Version is one logic version and its words. The fields of specs and events say themselves which version first reads
// them, in a tag such as since:"2".
type Version struct {
	Number      uint64
	EventTypes  []events.Type
	SideEffects []events.SideEffect
	// Risks lists the risk tags. Risky lists those of them that need approval unless a rule names them.
	Risks, Risky []events.Risk
	Conditions   []string
	Kinds        []string
	SandboxKeys  []string
	FindingTypes []string
}

// V1 is the logic of release v1.0.0.
var V1 = &Version{
	Number: 1,
	EventTypes: []events.Type{
		"huoban.effect.observed", "huoban.run.started", "huoban.checkpoint.requested", "huoban.checkpoint.decided", "huoban.condition.reported",
		"huoban.artifact.produced", "huoban.run.finished", "huoban.signature.attached", "huoban.finding.acknowledged",
	},
	SideEffects: []events.SideEffect{
		"readFile", "writeFile", "deleteFile", "executeCommand", "modifyGitIndex", "modifyGitHistory", "networkAccess",
		"sendMessage", "publishRemote", "spendMoney", "accessSecret", "installDependency", "changePermission", "unknown",
	},
	Risks:       []events.Risk{"force", "skipHooks", "merge", "remoteCode", "guardConfig", "rewrite", "killProcess"},
	Risky:       []events.Risk{"force", "skipHooks", "merge", "remoteCode", "guardConfig"},
	Conditions:  []string{"EvalFailed", "ProfileConflict"},
	Kinds:       []string{"Skill", "Adapter", "Flow", "Run", "Policy", "Trust", "Checkpoint", "Artifact", "Key"},
	SandboxKeys: []string{"filesystem", "network", "environment", "secrets", "gitWrite", "commands"},
	FindingTypes: []string{
		"UndeclaredSideEffectObserved", "PolicyViolated", "CheckpointBypassed", "CheckpointInvalid", "SandboxViolated",
		"TrustOverstated", "RunStateViolated", "RecordIncomplete", "SideEffectBlocked",
	},
}

// V2 is the logic of release v1.1.0.
var V2 = V1.Next(Version{
	EventTypes:   []events.Type{"huoban.checkpoint.used"},
	Kinds:        []string{"Owner"},
	Risks:        []events.Risk{"destroy", "exfiltrate", "discard", "release", "remoteChange", "unguarded", "routine"},
	Risky:        []events.Risk{"destroy", "exfiltrate", "discard", "release", "remoteChange", "unguarded"},
	Conditions:   []string{"ProfileConflictDetected", "ApprovalsDisabled", "RecordLost", "ObserverBlind", "CheckpointExpired"},
	FindingTypes: []string{"UnreportedSideEffectObserved"},
})

// Newest is the version that new rules are applied under.
var Newest = V2

// Numbered returns the version with this number, or nil if it is later than this release. 0 means 1, because the rules
// records of the first release name no version.
func Numbered(number uint64) *Version {
	if versions := [...]*Version{V1, V1, V2}; number < uint64(len(versions)) {
		return versions[number]
	}
	return nil
}

// Next returns the version after v, which has v's words and then the added ones.
func (v *Version) Next(added Version) *Version {
	return &Version{
		Number:       v.Number + 1,
		EventTypes:   slices.Concat(v.EventTypes, added.EventTypes),
		SideEffects:  slices.Concat(v.SideEffects, added.SideEffects),
		Risks:        slices.Concat(v.Risks, added.Risks),
		Risky:        slices.Concat(v.Risky, added.Risky),
		Conditions:   slices.Concat(v.Conditions, added.Conditions),
		Kinds:        slices.Concat(v.Kinds, added.Kinds),
		SandboxKeys:  slices.Concat(v.SandboxKeys, added.SandboxKeys),
		FindingTypes: slices.Concat(v.FindingTypes, added.FindingTypes),
	}
}

// KnowsRisk reports whether tag is one of v's, or a runtime's own.
func (v *Version) KnowsRisk(tag events.Risk) bool {
	return slices.Contains(v.Risks, tag) || strings.HasPrefix(string(tag), "x-")
}

// IsRisky reports whether an effect with this tag needs approval unless a rule names the tag.
func (v *Version) IsRisky(tag events.Risk) bool { return slices.Contains(v.Risky, tag) }

// Read returns an event's payload as v knows it: nil for a later type of event, and without any later field. A
// commit id of the wrong shape is left out too.
func (v *Version) Read(data events.Data) events.Data {
	if data == nil || !slices.Contains(v.EventTypes, data.EventType()) {
		return nil
	}
	if e, ok := data.(*events.Effect); ok {
		return v.readEffect(e)
	} else if v.Number >= 2 {
		return data
	}
	switch d := data.(type) {
	case *events.CheckpointRequested:
		d = new(*d)
		d.CallDigest, d.MaxUses, d.Decider, d.Details, d.Malformed = "", 0, "", events.CallDetails{}, ""
		return d
	case *events.CheckpointDecided:
		d = new(*d)
		d.UpTo, d.Malformed = nil, ""
		return d
	case *events.ConditionReported:
		d = new(*d)
		d.Checkpoint = ""
		return d
	case *events.FindingAcknowledged:
		d = new(*d)
		d.UpTo, d.Malformed = nil, ""
		return d
	}
	return data
}

var commitID = regexp.MustCompile(`^[0-9a-fA-F]{4,64}$`)

func (v *Version) readEffect(e *events.Effect) *events.Effect {
	switch {
	case v.Number < 2 && cmp.Or(e.Program, e.Machine, e.Branch, e.CallDigest, e.Commit) != "":
		e = new(*e)
		e.Program, e.Machine, e.Branch, e.CallDigest, e.Commit = "", "", "", "", ""
	case e.Commit != "" && !commitID.MatchString(e.Commit):
		e = new(*e)
		e.Commit = ""
	}
	return e
}
