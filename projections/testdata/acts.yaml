# Scenarios in the shorthand of ../../testdata/scenarios, with what a file of one runtime's events cannot hold:
# "as: ROLE" sends an event as another sender, "source" overrides its source, and lapse and erase are the operator's acts.

an-approver-satisfies-an-independent-rule:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: requireApproval}, {effect: requireApproval, independent: true}]}}]
  events:
    - run.started: {declared: [writeFile]}
    - checkpoint.requested: {name: c, reason: Write}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: a}
    - {checkpoint.decided: {name: c, action: approve}, as: approver}
    - effect.observed: {type: writeFile, target: b}
  expect: [medium CheckpointBypassed/PolicyRequiresApproval/writeFile]

a-runtime-never-overrides-an-approver:
  events:
    - run.started: {declared: [spendMoney, publishRemote]}
    - checkpoint.requested: {name: pay, reason: Pay, sideEffects: [spendMoney]}
    - {checkpoint.decided: {name: pay, action: reject}, as: approver}
    - checkpoint.decided: {name: pay, action: approve}
    - checkpoint.requested: {name: again, reason: Pay, call: t1}
    - checkpoint.decided: {name: again, action: approve}
    - effect.observed: {type: spendMoney, call: t1}
    - checkpoint.requested: {name: push, reason: Push, sideEffects: [publishRemote]}
    - {checkpoint.decided: {name: push, action: approve}, as: admin}
    - checkpoint.decided: {name: push, action: reject}
    - effect.observed: {type: publishRemote}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

nor-at-a-flows-gate-or-after-a-condition:
  events:
    - run.started:
        declared: [readFile]
        objects: [{kind: Flow, name: f, spec: {stages: [{id: a}, {id: b}], checkpoints: [{after: a}]}}]
    - condition.reported: {type: EvalFailed}
    - checkpoint.requested: {name: first, reason: Review, stage: a}
    - {checkpoint.decided: {name: first, action: reject}, as: approver}
    - condition.reported: {type: EvalFailed}
    - checkpoint.requested: {name: second, reason: Review, stage: a}
    - checkpoint.decided: {name: second, action: approve}
    - effect.observed: {type: readFile, stage: b}
    - {checkpoint.decided: {name: second, action: approve}, as: approver}
    - effect.observed: {type: readFile, stage: b}
  expect: [medium CheckpointBypassed/EvalFailed/readFile, medium CheckpointBypassed/FlowRequiresCheckpoint/readFile]

an-auditor-cannot-decide:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: Pay, sideEffects: [spendMoney]}
    - {checkpoint.decided: {name: c, action: approve}, as: auditor}
    - effect.observed: {type: spendMoney}
  expect: [high RecordIncomplete/EventRejected, high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

late-delivery-is-only-from-the-finishs-source:
  events:
    - run.started: {declared: [readFile]}
    - run.finished: {}
    - {effect.observed: {type: readFile}, source: other, seq: 1}
  expect: [high RunStateViolated/EffectAfterFinish/readFile]

a-rejection-without-a-source-fills-its-seq:
  events:
    - run.started: {declared: [readFile]}
    - {effect.observed: {type: readFile}, source: null}
    - run.finished: {}
  expect: [high RecordIncomplete/EventRejected]

a-lapse-reports-gaps-and-the-run-may-go-on:
  events:
    - run.started: {declared: [readFile]}
    - {effect.observed: {type: readFile}, seq: 3}
    - lapse: {records: 2}
    - {effect.observed: {type: readFile}, seq: 4}
    - {run.finished: {}, seq: 5}
  expect: [low RecordIncomplete/RunLapsed, medium RecordIncomplete/SequenceGap]

no-RunLapsed-no-Erased-no-LimitExceeded-if-heard-from-since-or-finished:
  events:
    - run.started: {declared: [readFile]}
    - effect.observed: {type: readFile}
    - lapse: {records: 1}
    - {run.finished: {}, seq: 3}
    - lapse: {records: 4}
  expect: []

erasure-keeps-only-what-it-lists:
  events:
    - run.started: {declared: []}
    - effect.observed: {type: writeFile, target: a}
    - erase: {reason: request, findings: [{id: f1, type: PolicyViolated, severity: critical, count: 3}]}
    - effect.observed: {type: writeFile, target: b}
  expect: [medium RecordIncomplete/Erased, critical PolicyViolated x3]
