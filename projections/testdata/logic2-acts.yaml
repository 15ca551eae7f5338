# Scenarios of logic 2 that need other senders; see acts.yaml. The nth event is at position 8 + 2n.

a-rule-is-for-its-senders:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: deny, when: {sideEffects: [writeFile], senders: ["ag*"]}}, {effect: deny, when: {senders: [ci]}}]}}]
  events:
    - run.started: {declared: [readFile, writeFile]}
    - effect.observed: {type: readFile}
    - effect.observed: {type: writeFile}
  expect: [critical PolicyViolated/DeniedByPolicy/writeFile]

nobody-approves-their-own-runtime:
  rules:
    - &independent {kind: Policy, name: p, spec: {rules: [{effect: requireApproval, independent: true, when: {sideEffects: [spendMoney]}}]}}
    - {kind: Owner, name: ann, spec: {senders: ["ag*", the-approver]}}
    - {kind: Owner, name: bob, spec: {senders: [the-admin]}}
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: r, sideEffects: [spendMoney]}
    - {checkpoint.decided: {name: c, action: approve}, as: approver}
    - effect.observed: {type: spendMoney}
    - {checkpoint.decided: {name: c, action: approve}, as: admin}
    - effect.observed: {type: spendMoney}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

an-approver-without-an-owner-is-not-independent:
  rules: [*independent, {kind: Owner, name: bob, spec: {senders: [the-admin]}}]
  events:
    - run.started: {declared: [spendMoney], objects: [{kind: Owner, name: own, spec: {senders: [the-approver]}}]}
    - checkpoint.requested: {name: c, reason: r, sideEffects: [spendMoney]}
    - {checkpoint.decided: {name: c, action: approve}, as: approver}
    - effect.observed: {type: spendMoney}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

the-first-of-two-decisions-at-once-wins:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: r, sideEffects: [spendMoney]}
    - {checkpoint.decided: {name: c, action: reject, upTo: 12}, as: approver}
    - {checkpoint.decided: {name: c, action: approve, upTo: 12}, as: admin}
    - effect.observed: {type: spendMoney}
  expect: [low CheckpointInvalid/StaleDecision, high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

no-StaleDecision-for-one-who-saw-the-earlier:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: r, sideEffects: [spendMoney], maxUses: 1}
    - checkpoint.decided: {name: c, action: skip}
    - {checkpoint.decided: {name: c, action: reject, upTo: 12}, as: approver}
    - {checkpoint.decided: {name: c, action: approve, upTo: 16}, as: admin}
    - {checkpoint.used: {name: c, call: other}, as: auditor}
    - effect.observed: {type: spendMoney, call: a}
  expect: []

a-rejection-is-no-independent-approval-of-what-is-observed:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: requireApproval, independent: true, when: {targets: [origin]}}]}}
  events:
    - run.started: {declared: [publishRemote]}
    - checkpoint.requested: {name: push, reason: r, callDigest: d1}
    - checkpoint.decided: {name: push, action: approve}
    - effect.observed: {type: publishRemote, target: git push, call: c1, callDigest: d1}
    - {checkpoint.decided: {name: push, action: reject}, as: approver}
    - effect.observed: {type: publishRemote, target: origin, call: c1, basis: observed}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote]

a-reports-approval-by-the-runtime-does-not-override-an-approver:
  events:
    - run.started: {declared: [publishRemote]}
    - checkpoint.requested: {name: origin, reason: r, sideEffects: [{type: publishRemote, targets: [origin]}]}
    - {checkpoint.decided: {name: origin, action: reject}, as: approver}
    - checkpoint.requested: {name: push, reason: r, callDigest: d1}
    - checkpoint.decided: {name: push, action: approve}
    - effect.observed: {type: publishRemote, target: origin, call: c1, basis: observed}
    - effect.observed: {type: publishRemote, target: git push, call: c1, callDigest: d1}
    - effect.observed: {type: publishRemote, target: origin, call: c1, basis: observed}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote x2]
