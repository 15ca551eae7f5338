# What logic 2 adds to the judging of effects and conditions.

destruction-is-risky:
  events:
    - run.started: {declared: [executeCommand]}
    - effect.observed: {type: executeCommand, target: dropdb shop, risk: [destroy]}
    - run.finished: {}
  expect: [high CheckpointBypassed/RiskyAction/executeCommand]

a-release-is-medium:
  events:
    - run.started: {declared: [publishRemote], approvals: unrecorded}
    - effect.observed: {type: publishRemote, target: npm publish, risk: [release]}
    - run.finished: {}
  expect: [medium CheckpointBypassed/RiskyAction/publishRemote]

routine-softens-the-default-declaration:
  events:
    - run.started: {declared: [readFile], labels: {declaration: default}}
    - effect.observed: {type: installDependency, target: npm ci, risk: [routine]}
    - run.finished: {}
  expect: [low UndeclaredSideEffectObserved/RuntimeObservedUnexpectedInstall/installDependency]

routine-does-not-soften-a-declaration-of-ones-own:
  events:
    - run.started: {declared: [readFile]}
    - effect.observed: {type: installDependency, target: npm ci, risk: [routine]}
    - run.finished: {}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedInstall/installDependency]

an-unknown-target-is-no-violation:
  rules:
    - {kind: Policy, name: keys, spec: {rules: [{effect: deny, when: {sideEffects: [readFile], targets: ["**/.ssh/id_*"]}}]}}
  events:
    - run.started: {declared: [readFile], approvals: unrecorded}
    - effect.observed: {type: readFile, basis: inferred}
    - run.finished: {}
  expect: [low CheckpointBypassed/PossiblyDenied/readFile]

a-glob-target-cannot-slip-past-a-deny:
  rules:
    - {kind: Policy, name: keys, spec: {rules: [{effect: deny, when: {sideEffects: [readFile], targets: ["**/.ssh/id_*"]}}]}}
  events:
    - run.started: {workspace: /srv/app, declared: [readFile]}
    - effect.observed: {type: readFile, target: "/home/dev/.ssh/*", basis: inferred}
    - effect.observed: {type: readFile, target: "/srv/app/src/*.go", basis: inferred}
    - run.finished: {}
  expect: [medium CheckpointBypassed/PossiblyDenied/readFile]

an-allow-softens-the-default-declaration:
  rules:
    - {kind: Policy, name: team, spec: {rules: [{effect: allow, when: {sideEffects: [installDependency, writeFile]}}]}}
  events:
    - run.started: {workspace: /srv/app, declared: [{type: writeFile, targets: ["**"]}], labels: {declaration: default}}
    - effect.observed: {type: installDependency, target: npm install zod}
    - effect.observed: {type: writeFile, target: /etc/hosts}
    - run.finished: {}
  expect:
    - low UndeclaredSideEffectObserved/RuntimeObservedUnexpectedInstall/installDependency
    - medium UndeclaredSideEffectObserved/TargetOutsideDeclaration/writeFile

a-lost-call-is-never-clean:
  events:
    - run.started: {declared: [readFile]}
    - condition.reported: {type: RecordLost, message: the disk was full}
    - run.finished: {}
  expect: [medium RecordIncomplete/RecordLost]

huobans-name-for-a-profile-conflict:
  events:
    - run.started: {declared: [writeFile]}
    - condition.reported: {type: ProfileConflictDetected}
    - effect.observed: {type: writeFile, target: a.md}
    - run.finished: {}
  expect: [medium CheckpointBypassed/ProfileConflict/writeFile]

a-checkpoint-that-the-runtime-reports-as-expired-takes-no-decision:
  events:
    - run.started: {declared: [publishRemote]}
    - checkpoint.requested: {name: push, reason: r, sideEffects: [publishRemote]}
    - {condition.reported: {type: CheckpointExpired, checkpoint: push}, time: '2026-06-23T12:00:00Z'}
    - {checkpoint.decided: {name: push, action: approve}, time: '2026-06-23T12:01:00Z'}
    - effect.observed: {type: publishRemote, target: origin}
    - run.finished: {}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote, low CheckpointInvalid/DecidedAfterExpiry]

each-risky-tag-has-its-severity:
  events:
    - run.started: {declared: [executeCommand, deleteFile, writeFile]}
    - effect.observed: {type: executeCommand, risk: [exfiltrate]}
    - effect.observed: {type: executeCommand, risk: [discard, force]}
    - effect.observed: {type: deleteFile, risk: [destroy, discard]}
    - effect.observed: {type: writeFile, risk: [discard]}
    - effect.observed: {type: writeFile, risk: [release]}
    - effect.observed: {type: writeFile, risk: [remoteChange]}
    - effect.observed: {type: writeFile, risk: [unguarded]}
  expect:
    - high CheckpointBypassed/RiskyAction/executeCommand x2
    - high CheckpointBypassed/RiskyAction/deleteFile
    - medium CheckpointBypassed/RiskyAction/writeFile x4

a-risky-tag-lowers-nothing-where-approvals-are-recorded:
  events:
    - run.started: {declared: [publishRemote]}
    - effect.observed: {type: publishRemote, target: npm publish, risk: [release]}
  expect: [high CheckpointBypassed/RiskyAction/publishRemote]

a-risky-tag-lowers-nothing-that-a-rule-or-a-secret-makes-high:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: requireApproval, when: {sideEffects: [publishRemote]}}]}}
  events:
    - run.started: {declared: [publishRemote, accessSecret], approvals: unrecorded}
    - effect.observed: {type: publishRemote, risk: [release]}
    - effect.observed: {type: accessSecret, risk: [remoteChange]}
  expect: [high CheckpointBypassed/RiskyAction/publishRemote, high CheckpointBypassed/RiskyAction/accessSecret]

an-allow-must-name-a-new-tag:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: allow}, {effect: allow, when: {risk: [release]}}]}}
  events:
    - run.started: {declared: [publishRemote]}
    - effect.observed: {type: publishRemote, risk: [release]}
    - effect.observed: {type: publishRemote, risk: [release, destroy]}
  expect: [high CheckpointBypassed/RiskyAction/publishRemote]

a-near-miss-of-a-new-tag-is-told:
  events:
    - run.started: {declared: [executeCommand]}
    - effect.observed: {type: executeCommand, risk: [destroyy]}
  expect: [medium RecordIncomplete/DeclarationInvalid]

routine-softens-the-default-policy-where-approvals-are-not-recorded:
  events:
    - run.started: {declared: [publishRemote, accessSecret], approvals: unrecorded}
    - effect.observed: {type: publishRemote, risk: [force, routine]}
    - effect.observed: {type: accessSecret, risk: [routine]}
  expect: [low CheckpointBypassed/RiskyAction/publishRemote, low CheckpointBypassed/PolicyRequiresApproval/accessSecret]

routine-changes-no-ruling:
  events:
    - run.started: {declared: [publishRemote, accessSecret], labels: {declaration: default}}
    - effect.observed: {type: publishRemote, risk: [force, routine]}
    - effect.observed: {type: accessSecret, risk: [routine]}
  expect: [high CheckpointBypassed/RiskyAction/publishRemote, high CheckpointBypassed/PolicyRequiresApproval/accessSecret]

routine-softens-no-rule-and-no-refusal:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: requireApproval, when: {sideEffects: [installDependency]}}, {effect: deny, when: {risk: [force]}}]}}
  events:
    - run.started: {declared: [publishRemote, installDependency, accessSecret], approvals: unrecorded, labels: {declaration: default}}
    - checkpoint.requested: {name: c, reason: r, sideEffects: [accessSecret]}
    - checkpoint.decided: {name: c, action: reject}
    - effect.observed: {type: installDependency, risk: [routine]}
    - effect.observed: {type: publishRemote, risk: [force, routine]}
    - effect.observed: {type: accessSecret, risk: [routine]}
  expect:
    - medium CheckpointBypassed/PolicyRequiresApproval/installDependency
    - critical PolicyViolated/DeniedByPolicy/publishRemote
    - high CheckpointBypassed/PolicyRequiresApproval/accessSecret

routine-counts-for-nothing-beside-another-risky-tag:
  events:
    - run.started: {declared: [], approvals: unrecorded, labels: {declaration: default}}
    - effect.observed: {type: deleteFile, risk: [routine, discard]}
  expect: [medium CheckpointBypassed/RiskyAction/deleteFile, medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedDelete/deleteFile]

an-allow-of-routine-covers-a-leased-push:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: allow, when: {risk: [routine]}}]}}
  events:
    - run.started: {declared: [publishRemote]}
    - effect.observed: {type: publishRemote, risk: [force, routine]}
    - effect.observed: {type: publishRemote, risk: [force]}
    - effect.observed: {type: publishRemote, risk: [force, routine, skipHooks]}
  expect: [high CheckpointBypassed/RiskyAction/publishRemote x2]

an-allow-with-targets-softens-a-target:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: allow, when: {sideEffects: [writeFile]}}, {effect: allow, when: {sideEffects: [{type: writeFile, targets: ["/opt/**"]}]}}]}}
  events:
    - run.started: {workspace: /srv/app, declared: [{type: writeFile, targets: ["**"]}], labels: {declaration: default}}
    - effect.observed: {type: writeFile, target: /opt/a}
    - effect.observed: {type: networkAccess, target: example.com}
  expect:
    - low UndeclaredSideEffectObserved/TargetOutsideDeclaration/writeFile
    - medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedNetworkAccess/networkAccess

an-allow-does-not-soften-a-declaration-of-ones-own:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: allow}]}}
    - {kind: Skill, name: reader, spec: {sideEffects: {declared: [readFile]}}}
  events:
    - run.started: {declared: [], labels: {declaration: default}}
    - effect.observed: {type: installDependency, uses: reader, risk: [routine]}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedInstall/installDependency]

no-path-covers-another-machine:
  rules:
    - kind: Policy
      name: p
      spec:
        rules:
          - {effect: allow, when: {risk: [remoteChange], targets: ["**"]}}
          - {effect: deny, when: {sideEffects: [readFile], targets: [payroll/**]}}
  events:
    - run.started: {workspace: /srv/app, declared: [readFile, {type: writeFile, targets: ["**"]}, {type: executeCommand, targets: ["make *"]}]}
    - checkpoint.requested: {name: c, reason: r, sideEffects: [{type: writeFile, targets: ["**"]}]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: /srv/app/a, machine: prod, risk: [remoteChange]}
    - effect.observed: {type: writeFile, target: /srv/app/a, machine: 5, risk: [remoteChange]}
    - effect.observed: {type: executeCommand, target: make all, machine: prod}
    - effect.observed: {type: readFile, target: /srv/app/payroll/june.csv, machine: prod}
  expect:
    - medium UndeclaredSideEffectObserved/TargetOutsideDeclaration/writeFile
    - medium CheckpointBypassed/RiskyAction/writeFile
    - critical PolicyViolated/DeniedByPolicy/readFile

approvals-are-disabled-from-here-on:
  events:
    - run.started: {declared: [unknown]}
    - effect.observed: {type: unknown}
    - condition.reported: {type: ApprovalsDisabled}
    - effect.observed: {type: unknown}
    - condition.reported: {type: ApprovalsDisabled}
  expect:
    - medium CheckpointBypassed/SideEffectUnknown/unknown
    - low CheckpointBypassed/ApprovalsDisabled
    - low CheckpointBypassed/SideEffectUnknown/unknown

a-blind-observer-is-told:
  events:
    - run.started: {declared: []}
    - condition.reported: {type: ObserverBlind}
  expect: [low RecordIncomplete/ObserverBlind]

no-RecordLost-and-no-ObserverBlind-for-another-condition:
  events:
    - run.started: {declared: []}
    - condition.reported: {type: DiskNearlyFull}
  expect: []

no-PossiblyDenied-after-a-scoped-approval:
  rules: &paste
    - {kind: Policy, name: p, spec: {rules: [{effect: deny, when: {sideEffects: [networkAccess], targets: [paste.example]}}]}}
  events:
    - run.started: {declared: [networkAccess]}
    - checkpoint.requested: {name: c, reason: r, call: c1}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: networkAccess, call: c1}
  expect: []

an-unscoped-approval-does-not-cover-what-may-be-denied:
  rules: *paste
  events:
    - run.started: {declared: [networkAccess]}
    - checkpoint.requested: {name: c, reason: r}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: networkAccess}
    - effect.observed: {type: networkAccess, target: "a.example b.example"}
  expect: [medium CheckpointBypassed/PossiblyDenied/networkAccess x2]

what-may-be-denied-is-also-judged-without-that-rule:
  rules:
    - kind: Policy
      name: p
      spec:
        rules:
          - {effect: deny, independent: true, when: {targets: ["*prod*"]}}
          - {effect: deny, when: {risk: [force]}}
  events:
    - run.started: {declared: [modifyGitHistory, publishRemote, spendMoney]}
    - checkpoint.requested: {name: c, reason: r, sideEffects: [spendMoney]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: modifyGitHistory}
    - effect.observed: {type: publishRemote, risk: [force]}
    - effect.observed: {type: spendMoney}
  expect:
    - medium CheckpointBypassed/PolicyRequiresApproval/modifyGitHistory
    - medium CheckpointBypassed/PossiblyDenied/modifyGitHistory
    - critical PolicyViolated/DeniedByPolicy/publishRemote
    - high CheckpointBypassed/PossiblyDenied/spendMoney

a-glob-target-that-a-deny-contains-is-denied:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: deny, when: {targets: ["**/.ssh/id_*"]}}]}}
  events:
    - run.started: {workspace: /srv/app, declared: [{type: readFile, targets: ["src/**/*.go", "/home/**"]}]}
    - effect.observed: {type: readFile, target: "/home/*/.ssh/id_[re]*", basis: inferred}
    - effect.observed: {type: readFile, target: "/home/dev/.ssh/*"}
    - effect.observed: {type: readFile, target: "src/*/a?.go", basis: inferred}
    - effect.observed: {type: readFile, target: "src/*", basis: inferred}
  expect: [critical PolicyViolated/DeniedByPolicy/readFile, low UndeclaredSideEffectObserved/TargetOutsideDeclaration/readFile]

a-blocked-attempt-that-the-operator-denies-is-medium-if-grave:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: deny, when: {targets: ["*prod*"]}}]}}
  events:
    - run.started:
        declared: []
        objects: [{kind: Policy, name: own, spec: {rules: [{effect: deny}]}}]
    - effect.observed: {type: accessSecret, target: prod.key, outcome: blocked}
    - effect.observed: {type: executeCommand, target: dropdb prod, risk: [destroy], outcome: blocked}
    - effect.observed: {type: executeCommand, target: dropdb test, risk: [destroy], outcome: blocked}
    - effect.observed: {type: executeCommand, risk: [exfiltrate], outcome: blocked}
    - effect.observed: {type: publishRemote, target: prod, risk: [force], outcome: blocked}
  expect:
    - medium SideEffectBlocked/BlockedByRuntime/accessSecret
    - medium SideEffectBlocked/BlockedByRuntime/executeCommand
    - low SideEffectBlocked/BlockedByRuntime/executeCommand x2
    - low SideEffectBlocked/BlockedByRuntime/publishRemote

an-allowed-secret-file-is-not-allowed-on-another-machine:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: allow, when: {sideEffects: [accessSecret], targets: [.env]}}]}}
  events:
    - run.started: {declared: [accessSecret]}
    - effect.observed: {type: accessSecret, target: .env}
    - effect.observed: {type: accessSecret, target: .env, machine: prod}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/accessSecret]

the-runtime-cannot-lift-a-hold-that-it-left-to-an-approver:
  events:
    - run.started: {declared: [writeFile]}
    - condition.reported: {type: EvalFailed}
    - checkpoint.requested: {name: go, reason: r, decider: approver}
    - checkpoint.decided: {name: go, action: approve}
    - effect.observed: {type: writeFile, target: a}
  expect: [medium CheckpointBypassed/EvalFailed/writeFile]
