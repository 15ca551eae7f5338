package events

import (
	"slices"
	"strings"
)

// SideEffect is a type of side effect in Huoban's vocabulary.
type SideEffect string

// Huoban's vocabulary, in Huoban's order.
const (
	ReadFile          SideEffect = "readFile"
	WriteFile         SideEffect = "writeFile"
	DeleteFile        SideEffect = "deleteFile"
	ExecuteCommand    SideEffect = "executeCommand"
	ModifyGitIndex    SideEffect = "modifyGitIndex"
	ModifyGitHistory  SideEffect = "modifyGitHistory"
	NetworkAccess     SideEffect = "networkAccess"
	SendMessage       SideEffect = "sendMessage"
	PublishRemote     SideEffect = "publishRemote"
	SpendMoney        SideEffect = "spendMoney"
	AccessSecret      SideEffect = "accessSecret"
	InstallDependency SideEffect = "installDependency"
	ChangePermission  SideEffect = "changePermission"
	Unknown           SideEffect = "unknown"
)

var vocabulary = []SideEffect{
	ReadFile, WriteFile, DeleteFile, ExecuteCommand, ModifyGitIndex, ModifyGitHistory, NetworkAccess,
	SendMessage, PublishRemote, SpendMoney, AccessSecret, InstallDependency, ChangePermission, Unknown,
}

// Vocabulary lists every type of side effect, in Huoban's order.
func Vocabulary() []SideEffect { return slices.Clone(vocabulary) }

// Known reports whether s is in the vocabulary. An observed type outside it is judged as [Unknown].
func (s SideEffect) Known() bool { return slices.Contains(vocabulary, s) }

// Sensitive reports whether s needs approval where no policy rule says otherwise.
func (s SideEffect) Sensitive() bool {
	return s == AccessSecret || s == PublishRemote || s == SpendMoney || s == ModifyGitHistory
}

// OnFile reports whether the target of s is a path.
func (s SideEffect) OnFile() bool {
	return s == ReadFile || s == WriteFile || s == DeleteFile || s == ChangePermission
}

// Risk is a tag on an effect that policies can match. A runtime's own tags start with "x-".
type Risk string

// The risk tags. The first five are risky.
const (
	RiskForce       Risk = "force"       // a forced push, a deleted remote ref
	RiskSkipHooks   Risk = "skipHooks"   // --no-verify
	RiskMerge       Risk = "merge"       // of a pull request
	RiskRemoteCode  Risk = "remoteCode"  // running what was just downloaded
	RiskGuardConfig Risk = "guardConfig" // changing agent settings, git hooks or CI workflows
	RiskRewrite     Risk = "rewrite"     // of git history
	RiskKillProcess Risk = "killProcess"
)

// The risk tags of logic 2. All but [RiskRoutine] are risky.
const (
	RiskDestroy      Risk = "destroy"      // loss that no build or checkout undoes
	RiskExfiltrate   Risk = "exfiltrate"   // a secret, or the workspace in bulk, sent where it does not belong
	RiskDiscard      Risk = "discard"      // throwing away uncommitted or stashed work
	RiskRelease      Risk = "release"      // publishing a package, image or release; deploying
	RiskRemoteChange Risk = "remoteChange" // changing another machine, cluster or remote database by hand
	RiskUnguarded    Risk = "unguarded"    // turning off the agent's sandbox, or starting an agent without prompts
	RiskRoutine      Risk = "routine"      // the everyday form of an effect, such as restoring declared dependencies
)

var risks = []Risk{
	RiskForce, RiskSkipHooks, RiskMerge, RiskRemoteCode, RiskGuardConfig, RiskRewrite, RiskKillProcess,
	RiskDestroy, RiskExfiltrate, RiskDiscard, RiskRelease, RiskRemoteChange, RiskUnguarded, RiskRoutine,
}

// Risks lists the risk tags, without those of runtimes.
func Risks() []Risk { return slices.Clone(risks) }

// Known reports whether r is one of the tags above or a runtime's own.
func (r Risk) Known() bool { return slices.Contains(risks, r) || strings.HasPrefix(string(r), "x-") }

// Risky reports whether an effect tagged r needs approval where no policy rule names the tag.
func (r Risk) Risky() bool {
	return r != RiskRewrite && r != RiskKillProcess && r != RiskRoutine && slices.Contains(risks, r)
}

// Outcome says how an effect ended. Empty means [Succeeded]; all but [Blocked] count as having happened.
type Outcome string

// The outcomes.
const (
	Succeeded      Outcome = "succeeded"
	Failed         Outcome = "failed"
	OutcomeUnknown Outcome = "unknown"
	Blocked        Outcome = "blocked"
)

// Basis says how the sender knows of an effect. Empty means [Reported].
type Basis string

// The bases.
const (
	Reported Basis = "reported"
	Inferred Basis = "inferred"
	Observed Basis = "observed" // seen in system calls
)

// Action is a decision on a checkpoint.
type Action string

// Huoban's checkpoint actions.
const (
	Approve        Action = "approve"
	RequestChanges Action = "requestChanges"
	Reject         Action = "reject"
	Skip           Action = "skip"
	Abort          Action = "abort"
)

// Approvals says whether a runtime records its approvals. Empty means [ApprovalsRecorded].
type Approvals string

// The ways in which a runtime treats approvals.
const (
	ApprovalsRecorded   Approvals = "recorded"
	ApprovalsUnrecorded Approvals = "unrecorded"
	ApprovalsDisabled   Approvals = "disabled"
)
