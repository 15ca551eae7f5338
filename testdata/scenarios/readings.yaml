# Cases where a rule could be read in two ways. docs/rules.md states the reading that is taken.

a-workspace-does-not-hide-a-denied-folder:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: deny, when: {targets: ["**/.ssh/**"]}}]}}]
  events:
    - run.started: {workspace: /home/dev/.ssh, declared: [readFile]}
    - effect.observed: {type: readFile, target: id_ed25519}
    - effect.observed: {type: readFile, target: /home/dev/.ssh/config}
    - effect.observed: {type: readFile, target: ../.sshrc}
  expect: [critical PolicyViolated/DeniedByPolicy/readFile x2]

a-key-beside-its-when-does-not-widen-a-rule:
  events:
    - run.started:
        declared: [writeFile]
        objects: [{kind: Policy, name: p, spec: {rules: [{effect: deny, when: {sideEffects: [writeFile]}, targets: [a]}]}}]
    - effect.observed: {type: writeFile, target: b}
  expect: [medium RecordIncomplete/DeclarationInvalid]

a-later-decision-withdraws-an-approval:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: Pay, sideEffects: [spendMoney]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: spendMoney}
    - checkpoint.requested: {name: pending, reason: Pay, call: t1}
    - effect.observed: {type: spendMoney, call: t1}
    - checkpoint.decided: {name: c, action: reject}
    - effect.observed: {type: spendMoney}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

a-denied-effect-can-also-pass-a-rejection:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: deny, when: {sideEffects: [deleteFile]}}]}}]
  events:
    - run.started: {declared: [deleteFile]}
    - checkpoint.requested: {name: c, reason: Delete, sideEffects: [deleteFile]}
    - checkpoint.decided: {name: c, action: reject}
    - effect.observed: {type: deleteFile, target: a}
  expect: [critical PolicyViolated/DeniedByPolicy/deleteFile, medium CheckpointBypassed/CheckpointRejected/deleteFile]

a-blocked-effect-breaks-no-other-rule:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: deny}]}}]
  events:
    - run.started: {sandbox: {network: true}, objects: [{kind: Run, name: r, spec: {mode: dryRun}}]}
    - condition.reported: {type: EvalFailed}
    - run.finished: {}
    - effect.observed: {type: networkAccess, target: example.com, uses: nobody, outcome: blocked, risk: [remoteCode]}
  expect: [medium SideEffectBlocked/BlockedByRuntime/networkAccess]
  logic1: [low SideEffectBlocked/BlockedByRuntime/networkAccess]

a-skill-has-its-adapters-level-and-sandbox-but-not-its-declaration:
  events:
    - run.started:
        objects:
          - kind: Adapter
            name: a
            spec: {source: {type: git}, sideEffects: {declared: [writeFile]}, trust: {sandbox: {required: true}}}
          - {kind: Skill, name: s, spec: {adapterRef: {name: a}, sideEffects: {declared: [readFile]}}}
    - effect.observed: {type: writeFile, target: a, uses: s}
  expect:
    - medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile
    - medium CheckpointBypassed/AdapterUntrusted/writeFile
    - medium SandboxViolated/SandboxMissing/writeFile

an-allow-list-does-not-deny-the-network:
  events:
    - run.started:
        sandbox: {network: {allow: [example.com]}}
        objects: [{kind: Skill, name: s, spec: {sideEffects: {declared: [readFile]}, trust: {sandbox: {network: deny}}}}]
    - effect.observed: {type: readFile, target: a, uses: s}
  expect: [medium SandboxViolated/SandboxMissing/readFile]

a-condition-that-is-reported-again-needs-a-new-request:
  events:
    - run.started: {declared: [writeFile]}
    - condition.reported: {type: EvalFailed}
    - checkpoint.requested: {name: c, reason: EvalFailed}
    - condition.reported: {type: EvalFailed}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: a}
  expect: [medium CheckpointBypassed/EvalFailed/writeFile]

without-a-workspace-an-absolute-path-is-outside:
  events:
    - run.started: {declared: [writeFile], sandbox: {filesystem: true}}
    - effect.observed: {type: writeFile, target: docs/a.md}
    - effect.observed: {type: writeFile}
    - effect.observed: {type: writeFile, target: /w/a.md}
    - effect.observed: {type: writeFile, target: ~/a.md}
    - effect.observed: {type: writeFile, target: docs/../../a.md}
  expect: [critical SandboxViolated/FilesystemEscape/writeFile x3]

an-empty-list-in-a-rule-is-reported-and-the-other-rules-apply:
  events:
    - run.started:
        declared: [writeFile, deleteFile]
        objects:
          - kind: Policy
            name: p
            spec:
              rules:
                - {effect: deny, when: {sideEffects: []}}
                - {effect: deny, when: {sideEffects: [writeFile], targets: []}}
                - {effect: deny, when: {sideEffects: [{type: writeFile, targets: []}, deleteFile]}}
    - effect.observed: {type: writeFile, target: a}
    - effect.observed: {type: deleteFile, target: a}
  expect: [medium RecordIncomplete/DeclarationInvalid x3, critical PolicyViolated/DeniedByPolicy/deleteFile]
