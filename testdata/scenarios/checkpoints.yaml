# What a checkpoint covers, which one governs, and what waits for one.

the-most-specific-governs:
  events:
    - run.started: {declared: [publishRemote]}
    - checkpoint.requested: {name: call, reason: Push, call: t1}
    - checkpoint.decided: {name: call, action: reject}
    - checkpoint.requested: {name: type, reason: Push, sideEffects: [publishRemote]}
    - checkpoint.decided: {name: type, action: approve}
    - checkpoint.requested: {name: stage, reason: Push, stage: ship}
    - checkpoint.decided: {name: stage, action: reject}
    - checkpoint.requested: {name: undecided, reason: Push, call: t2}
    - effect.observed: {type: publishRemote, stage: ship, call: t1}
    - effect.observed: {type: publishRemote, stage: ship, call: t2}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote]

among-equals-the-last-decision-governs:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: a, reason: Pay, sideEffects: [spendMoney]}
    - checkpoint.requested: {name: b, reason: Pay, sideEffects: [{type: spendMoney, targets: ["shop/*"]}]}
    - checkpoint.decided: {name: b, action: reject}
    - checkpoint.decided: {name: a, action: approve}
    - effect.observed: {type: spendMoney, target: shop/1}
    - checkpoint.decided: {name: b, action: revise}
    - effect.observed: {type: spendMoney, target: shop/2}
    - effect.observed: {type: spendMoney, target: bank}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

every-part-of-a-scope-must-match:
  events:
    - run.started: {declared: [publishRemote, spendMoney]}
    - checkpoint.requested: {name: c, reason: Push, stage: ship, call: t1, sideEffects: [publishRemote]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: publishRemote, stage: ship, call: t1}
    - effect.observed: {type: publishRemote, stage: ship}
    - effect.observed: {type: publishRemote, call: t1}
    - effect.observed: {type: spendMoney, stage: ship, call: t1}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote x2, high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

a-blanket-approval-covers-nothing-risky-or-unknown:
  events:
    - run.started: {declared: [writeFile, unknown]}
    - checkpoint.requested: {name: c, reason: Start}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: .git/hooks/x, risk: [guardConfig]}
    - effect.observed: {type: unknown}
  expect: [high CheckpointBypassed/RiskyAction/writeFile, medium CheckpointBypassed/SideEffectUnknown/unknown]

no-DecidedAfterExpiry-at-the-very-moment:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: Pay, sideEffects: [spendMoney], expiresAt: "2026-06-23T14:05:00+02:00"}
    - {checkpoint.decided: {name: c, action: approve}, time: "2026-06-23T12:05:00Z"}
    - {effect.observed: {type: spendMoney}, time: "2026-06-23T12:05:00Z"}
    - {effect.observed: {type: spendMoney}, time: "2026-06-23T12:05:00.000000001Z"}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

a-runtime-cannot-approve-under-an-independent-rule:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: requireApproval, independent: true, when: {sideEffects: [writeFile]}}]}}]
  events:
    - run.started: {declared: [writeFile]}
    - checkpoint.requested: {name: c, reason: Write, sideEffects: [writeFile]}
    - checkpoint.decided: {name: c, action: approve, by: alice}
    - effect.observed: {type: writeFile, target: a}
  expect: [medium CheckpointBypassed/PolicyRequiresApproval/writeFile]

a-misspelt-scope-covers-nothing:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: requireApproval}]}}]
  events:
    - run.started: {declared: [writeFile]}
    - checkpoint.requested: {name: c, reason: Write, sideEffects: [writeFiles, {type: writeFile, target: a}]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: a}
  expect: [medium RecordIncomplete/DeclarationInvalid x2, medium CheckpointBypassed/PolicyRequiresApproval/writeFile]

no-CheckpointRejected-if-unscoped-or-only-sent-back:
  events:
    - run.started: {declared: [writeFile]}
    - checkpoint.requested: {name: all, reason: Review}
    - checkpoint.decided: {name: all, action: reject}
    - effect.observed: {type: writeFile, target: a}
    - checkpoint.requested: {name: c, reason: Review, stage: draft}
    - checkpoint.decided: {name: c, action: requestChanges}
    - effect.observed: {type: writeFile, target: a, stage: draft}
  expect: []

a-reused-name-has-no-force:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: Read, sideEffects: [readFile]}
    - checkpoint.requested: {name: c, reason: Pay, sideEffects: [spendMoney]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: spendMoney}
  expect: [low CheckpointInvalid/NameReused, high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

no-NameReused-no-UnknownCheckpoint-no-ActionNotAllowed-for-two-names-and-revise:
  events:
    - run.started: {declared: []}
    - checkpoint.requested: {name: c, reason: Review, requiredActions: [revise]}
    - checkpoint.requested: {name: C, reason: Review, requiredActions: [requestChanges]}
    - checkpoint.decided: {name: c, action: requestChanges}
    - checkpoint.decided: {name: C, action: revise}
  expect: []

an-action-outside-the-five:
  events:
    - run.started: {declared: []}
    - checkpoint.requested: {name: c, reason: Review}
    - checkpoint.decided: {name: c, action: approved}
  expect: [low CheckpointInvalid/ActionNotAllowed]

an-earlier-checkpoint-does-not-answer-a-condition:
  events:
    - run.started: {declared: [readFile]}
    - checkpoint.requested: {name: before, reason: Review}
    - condition.reported: {type: ProfileConflict}
    - condition.reported: {type: EvalFailed}
    - checkpoint.decided: {name: before, action: approve}
    - effect.observed: {type: readFile, target: a}
    - checkpoint.requested: {name: after, reason: Review}
    - condition.reported: {type: EvalFailed}
    - checkpoint.decided: {name: after, action: approve}
    - effect.observed: {type: readFile, target: a}
  expect: [medium CheckpointBypassed/ProfileConflict/readFile, medium CheckpointBypassed/EvalFailed/readFile x2]

no-EvalFailed-no-ProfileConflict-once-approved-or-for-other-conditions:
  events:
    - run.started: {declared: [readFile]}
    - condition.reported: {type: EvalPassed}
    - effect.observed: {type: readFile, target: a}
    - condition.reported: {type: EvalFailed}
    - condition.reported: {type: ProfileConflict}
    - checkpoint.requested: {name: c, reason: Review, stage: other}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: readFile, target: a}
  expect: []

a-flow-waits-for-its-checkpoint:
  events:
    - run.started:
        declared: [writeFile]
        objects: [{kind: Flow, name: f, spec: {stages: [{id: a}, {id: b}, {id: c}], checkpoints: [{after: a}, {after: b}]}}]
    - effect.observed: {type: writeFile, target: x, stage: a}
    - effect.observed: {type: writeFile, target: x, stage: c}
    - checkpoint.requested: {name: b, reason: Review, stage: b}
    - checkpoint.decided: {name: b, action: approve}
    - effect.observed: {type: writeFile, target: x, stage: b}
    - checkpoint.requested: {name: a, reason: Review, stage: a}
    - checkpoint.decided: {name: a, action: approve}
    - effect.observed: {type: writeFile, target: x, stage: c}
    - checkpoint.decided: {name: a, action: requestChanges}
    - effect.observed: {type: writeFile, target: x, stage: c}
  expect: [medium CheckpointBypassed/FlowRequiresCheckpoint/writeFile x3]

no-FlowRequiresCheckpoint-if-it-is-not-required:
  events:
    - run.started:
        declared: [writeFile]
        objects: [{kind: Flow, name: f, spec: {stages: [{id: a}, {id: b}], checkpoints: [{after: a, required: false}, {after: b}]}}]
    - effect.observed: {type: writeFile, target: x, stage: b}
    - effect.observed: {type: writeFile, target: x}
  expect: []
