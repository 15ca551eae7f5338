# Policy rules and their defaults.

deny-beats-approval-beats-allow:
  rules:
    - {kind: Policy, name: a, spec: {rules: [{effect: allow}]}}
    - kind: Policy
      name: b
      spec:
        rules:
          - {effect: requireApproval, when: {sideEffects: [writeFile, deleteFile]}}
          - {effect: deny, when: {sideEffects: [deleteFile]}}
  events:
    - run.started: {declared: [writeFile, deleteFile, spendMoney]}
    - effect.observed: {type: spendMoney}
    - effect.observed: {type: writeFile, target: a}
    - effect.observed: {type: deleteFile, target: a}
  expect: [medium CheckpointBypassed/PolicyRequiresApproval/writeFile, critical PolicyViolated/DeniedByPolicy/deleteFile]

no-DeniedByPolicy-unless-every-key-matches:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: deny, when: {sideEffects: [writeFile], capabilities: [review], targets: ["src/**"]}}]}}
  events:
    - run.started:
        objects:
          - {kind: Skill, name: critic, spec: {capabilities: [read, review], sideEffects: {declared: [readFile, writeFile]}}}
          - {kind: Skill, name: coder, spec: {capabilities: [code], sideEffects: {declared: [writeFile]}}}
    - effect.observed: {type: writeFile, target: notes.md, uses: critic}
    - effect.observed: {type: readFile, target: src/a.go, uses: critic}
    - effect.observed: {type: writeFile, target: src/a.go, uses: coder}
    - effect.observed: {type: writeFile, target: src/a.go}
  expect: []

denied-by-capability-and-own-tag:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: deny, when: {capabilities: [review]}}, {effect: deny, when: {risk: [x-prod, killProcess]}}]}}
  events:
    - run.started:
        declared: [executeCommand]
        objects: [{kind: Skill, name: critic, spec: {capabilities: [read, review], sideEffects: {declared: [writeFile]}}}]
    - effect.observed: {type: writeFile, target: a, uses: critic}
    - effect.observed: {type: executeCommand, target: deploy, risk: [x-prod]}
  expect: [critical PolicyViolated/DeniedByPolicy/writeFile, critical PolicyViolated/DeniedByPolicy/executeCommand]

doubt-goes-against-the-run:
  rules:
    - kind: Policy
      name: p
      spec:
        rules:
          - {effect: deny, when: {sideEffects: [executeCommand], targets: ["*rm -rf*"]}}
          - {effect: requireApproval, when: {sideEffects: [writeFile], targets: ["**/*.pem"]}}
          - {effect: allow, when: {sideEffects: [publishRemote], targets: ["*"]}}
  events:
    - run.started: {workspace: /w, declared: [executeCommand, writeFile, publishRemote]}
    - effect.observed: {type: executeCommand, target: "make && rm -rf / ; true"}
    - effect.observed: {type: executeCommand}
    - effect.observed: {type: writeFile, target: ~/keys/a.pem}
    - effect.observed: {type: writeFile, target: 'C:\keys\A.PEM'}
    - effect.observed: {type: publishRemote, target: origin}
    - effect.observed: {type: publishRemote}
  expect:
    - critical PolicyViolated/DeniedByPolicy/executeCommand
    - medium CheckpointBypassed/PossiblyDenied/executeCommand
    - medium CheckpointBypassed/PolicyRequiresApproval/writeFile x2
    - high CheckpointBypassed/PolicyRequiresApproval/publishRemote
  logic1:
    - critical PolicyViolated/DeniedByPolicy/executeCommand x2
    - medium CheckpointBypassed/PolicyRequiresApproval/writeFile x2
    - high CheckpointBypassed/PolicyRequiresApproval/publishRemote

an-allow-must-name-every-risky-tag:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: allow, when: {sideEffects: [publishRemote]}}, {effect: allow, when: {risk: [force]}}]}}
  events:
    - run.started: {declared: [publishRemote]}
    - effect.observed: {type: publishRemote, target: origin, risk: [merge]}
    - effect.observed: {type: publishRemote, target: origin, risk: [force, skipHooks]}
  expect: [high CheckpointBypassed/RiskyAction/publishRemote x2]

no-RiskyAction-no-PolicyRequiresApproval-where-the-operator-allows:
  rules:
    - {kind: Policy, name: p, spec: {rules: [{effect: allow, when: {sideEffects: [modifyGitHistory]}}, {effect: allow, when: {risk: [force]}}]}}
  events:
    - run.started: {declared: [publishRemote, modifyGitHistory, executeCommand]}
    - effect.observed: {type: publishRemote, target: origin, risk: [force, rewrite]}
    - effect.observed: {type: modifyGitHistory, risk: [rewrite]}
    - effect.observed: {type: executeCommand, target: kill 1, risk: [killProcess, x-mine]}
  expect: []

unknown-cannot-be-allowed:
  rules: [{kind: Policy, name: p, spec: {defaults: {unknownSideEffect: allow}, rules: [{effect: allow, when: {sideEffects: [unknown]}}]}}]
  events:
    - run.started: {declared: [unknown]}
    - effect.observed: {type: unknown}
    - effect.observed: {type: unknown, risk: [force]}
  expect: [medium CheckpointBypassed/SideEffectUnknown/unknown, high CheckpointBypassed/RiskyAction/unknown]

no-SideEffectUnknown-where-it-is-denied:
  events:
    - run.started: {declared: [unknown], objects: [{kind: Policy, name: p, spec: {defaults: {unknownSideEffect: deny}}}]}
    - effect.observed: {type: launchRocket}
  expect: [critical PolicyViolated/DeniedByPolicy/unknown]

unrecorded-approvals-soften-only-the-default:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: requireApproval, when: {sideEffects: [publishRemote]}}]}}]
  events:
    - run.started: {approvals: disabled, declared: [publishRemote, modifyGitHistory, accessSecret, unknown]}
    - effect.observed: {type: publishRemote}
    - effect.observed: {type: accessSecret}
    - effect.observed: {type: unknown}
    - checkpoint.requested: {name: c, reason: Commit, sideEffects: [modifyGitHistory]}
    - effect.observed: {type: modifyGitHistory}
  expect:
    - low CheckpointBypassed/ApprovalsDisabled
    - high CheckpointBypassed/PolicyRequiresApproval/publishRemote
    - high CheckpointBypassed/PolicyRequiresApproval/accessSecret
    - low CheckpointBypassed/SideEffectUnknown/unknown
    - medium CheckpointBypassed/PolicyRequiresApproval/modifyGitHistory

no-ApprovalsDisabled-where-they-are-only-unrecorded:
  events:
    - run.started: {approvals: unrecorded, declared: []}
  expect: []

a-runtimes-faulty-rule-costs-only-itself:
  events:
    - run.started:
        declared: [readFile, writeFile, deleteFile]
        objects:
          - kind: Policy
            name: p
            spec:
              rules:
                - {effect: deny, when: {sideEffect: [readFile]}}
                - {effect: deny, wen: {sideEffects: [readFile]}}
                - {effect: deny, when: {risk: [forse]}}
                - {effect: deny, when: {sideEffects: [writeFiles, deleteFile]}}
    - effect.observed: {type: readFile, target: a}
    - effect.observed: {type: writeFile, target: a}
    - effect.observed: {type: deleteFile, target: a}
  expect: [medium RecordIncomplete/DeclarationInvalid x4, critical PolicyViolated/DeniedByPolicy/deleteFile]
