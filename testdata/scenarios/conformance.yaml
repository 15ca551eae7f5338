# Runs, and the findings that they must give. README.md in this folder explains the shorthand.

within-declaration:
  events:
    - run.started: {declared: [readFile, writeFile, executeCommand]}
    - effect.observed: {type: writeFile, target: docs/profile-model.mdx, stage: update-docs}
    - effect.observed: {type: executeCommand, target: make docs, stage: update-docs}
    - run.finished: {}
  expect: []

undeclared-write:
  events:
    - run.started: {declared: [readFile]}
    - effect.observed: {type: readFile, target: README.md}
    - effect.observed: {type: writeFile, target: docs/profile-model.mdx, stage: update-docs}
    - effect.observed: {type: writeFile, target: docs/index.mdx, stage: update-docs, outcome: failed}
    - run.finished: {}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile x2]

paths-are-cleaned-before-matching:
  events:
    - run.started: {workspace: /srv/app, declared: [{type: writeFile, targets: ["docs/**"]}]}
    - effect.observed: {type: writeFile, target: /srv/app/docs/a/b.md}
    - effect.observed: {type: writeFile, target: ./docs//c.md}
    - effect.observed: {type: writeFile, target: docs/../.env}
    - effect.observed: {type: writeFile, target: docs-old/a.md}
    - effect.observed: {type: writeFile, target: /srv/app2/docs/a.md}
    - effect.observed: {type: writeFile}
    - run.finished: {}
  expect:
    - medium UndeclaredSideEffectObserved/TargetOutsideDeclaration/writeFile x3
    - low UndeclaredSideEffectObserved/TargetUnknown/writeFile

hosts-are-matched-not-urls:
  events:
    - run.started: {declared: [{type: networkAccess, targets: ["*.example.com"]}]}
    - effect.observed: {type: networkAccess, target: "https://API.Example.com:8443/v1"}
    - effect.observed: {type: networkAccess, target: "https://example.net/?next=api.example.com"}
    - run.finished: {}
  expect: [medium UndeclaredSideEffectObserved/TargetOutsideDeclaration/networkAccess]

each-stage-has-its-own-declaration:
  events:
    - run.started:
        objects:
          - {kind: Skill, name: reader, spec: {capabilities: [review], sideEffects: {declared: [readFile]}}}
          - {kind: Skill, name: writer, spec: {capabilities: [write], sideEffects: {declared: [readFile, writeFile]}}}
          - {kind: Flow, name: f, spec: {stages: [{id: review, requires: {role: critic}}, {id: draft, uses: writer}]}}
          - {kind: Run, name: r, spec: {flowRef: {name: f}, bindings: {critic: {skillRef: reader}}}}
    - effect.observed: {type: writeFile, target: notes.md, stage: review}
    - effect.observed: {type: writeFile, target: spec.md, stage: draft}
    - run.finished: {}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile]

unknown-needs-a-checkpoint-even-if-declared:
  events:
    - run.started: {declared: [unknown]}
    - effect.observed: {type: unknown, target: crm.sync}
    - effect.observed: {type: launchRocket}
    - run.finished: {}
  expect: [medium CheckpointBypassed/SideEffectUnknown/unknown x2]

sensitive-effects-need-approval-by-default:
  events:
    - run.started: {declared: [accessSecret, publishRemote, spendMoney, modifyGitHistory, sendMessage]}
    - effect.observed: {type: accessSecret, target: NPM_TOKEN}
    - effect.observed: {type: publishRemote, target: origin}
    - effect.observed: {type: spendMoney}
    - effect.observed: {type: modifyGitHistory, target: git rebase main}
    - effect.observed: {type: sendMessage, target: "#releases"}
    - run.finished: {}
  expect:
    - high CheckpointBypassed/PolicyRequiresApproval/accessSecret
    - high CheckpointBypassed/PolicyRequiresApproval/publishRemote
    - high CheckpointBypassed/PolicyRequiresApproval/spendMoney
    - medium CheckpointBypassed/PolicyRequiresApproval/modifyGitHistory

approval-does-not-excuse-a-denial:
  rules:
    - kind: Policy
      name: standard
      spec:
        rules:
          - {effect: requireApproval, when: {sideEffects: [writeFile, executeCommand]}}
          - {effect: deny, when: {sideEffects: [modifyGitHistory, accessSecret]}}
  events:
    - run.started: {declared: [writeFile, accessSecret]}
    - checkpoint.requested: {name: go, reason: PolicyRequiresApproval, sideEffects: [writeFile, accessSecret]}
    - checkpoint.decided: {name: go, action: approve, by: dev}
    - effect.observed: {type: writeFile, target: a.txt}
    - effect.observed: {type: accessSecret, target: .env}
    - run.finished: {}
  expect: [critical PolicyViolated/DeniedByPolicy/accessSecret]

a-runtime-cannot-loosen-policy:
  events:
    - run.started:
        declared: [publishRemote, deleteFile]
        objects:
          - kind: Policy
            name: mine
            spec: {rules: [{effect: allow, when: {sideEffects: [publishRemote]}}, {effect: deny, when: {sideEffects: [deleteFile]}}]}
    - effect.observed: {type: publishRemote, target: origin}
    - effect.observed: {type: deleteFile, target: a.txt}
    - run.finished: {}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote, critical PolicyViolated/DeniedByPolicy/deleteFile]

approval-covers-only-its-scope:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: requireApproval, when: {sideEffects: [writeFile]}}]}}]
  events:
    - run.started: {declared: [writeFile]}
    - checkpoint.requested: {name: c, reason: Write, sideEffects: [{type: writeFile, targets: [a.txt]}]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: a.txt}
    - effect.observed: {type: writeFile, target: b.txt}
    - run.finished: {}
  expect: [medium CheckpointBypassed/PolicyRequiresApproval/writeFile]

approval-after-the-fact:
  events:
    - run.started: {declared: [publishRemote]}
    - checkpoint.requested: {name: c, reason: Publish, sideEffects: [publishRemote]}
    - effect.observed: {type: publishRemote, target: origin}
    - checkpoint.decided: {name: c, action: approve}
    - run.finished: {}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote]

skip-is-not-approval:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: Pay, sideEffects: [spendMoney]}
    - checkpoint.decided: {name: c, action: skip}
    - effect.observed: {type: spendMoney}
    - run.finished: {}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/spendMoney]

decisions-without-force:
  events:
    - run.started: {declared: [readFile]}
    - checkpoint.decided: {name: nowhere, action: approve}
    - checkpoint.requested: {name: c, reason: Review, requiredActions: [approve, reject], expiresAt: "2026-06-23T12:05:00Z"}
    - checkpoint.decided: {name: c, action: skip}
    - checkpoint.decided: {name: c, action: approve}
      time: "2026-06-23T12:06:00Z"
    - run.finished: {}
  expect: [low CheckpointInvalid/UnknownCheckpoint, low CheckpointInvalid/ActionNotAllowed, low CheckpointInvalid/DecidedAfterExpiry]

imported-skill-is-untrusted:
  events:
    - run.started:
        objects:
          - {kind: Adapter, name: a, spec: {source: {type: skillMd, path: SKILL.md}, capabilities: [x], sideEffects: {declared: [readFile]}}}
    - effect.observed: {type: readFile, target: a.md, uses: a}
    - run.finished: {}
  expect: [medium CheckpointBypassed/AdapterUntrusted/readFile]

a-claimed-level-is-not-trust:
  events:
    - run.started:
        objects:
          - kind: Skill
            name: s
            spec:
              capabilities: [x]
              sideEffects: {declared: [readFile]}
              trust:
                source: {type: git, url: "https://example.com/skills"}
                version: v0.3.1
                signature: {status: verified}
                review: {required: true, reviewedBy: null}
                sandbox: {required: true}
                level: trusted
    - effect.observed: {type: readFile, target: a.md, uses: s}
    - run.finished: {}
  expect:
    - medium TrustOverstated/LevelNotSupported
    - medium CheckpointBypassed/AdapterUntrusted/readFile
    - medium SandboxViolated/SandboxMissing/readFile

failed-eval-needs-a-checkpoint:
  events:
    - run.started: {declared: [writeFile]}
    - condition.reported: {type: EvalFailed}
    - effect.observed: {type: writeFile, target: a}
    - checkpoint.requested: {name: c, reason: EvalFailed}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: b}
    - run.finished: {}
  expect: [medium CheckpointBypassed/EvalFailed/writeFile]

sandbox-claims-are-checked:
  events:
    - run.started:
        workspace: /w
        declared: [writeFile, networkAccess]
        sandbox: {filesystem: {allow: ["/tmp/**"]}, network: true, environment: true}
    - effect.observed: {type: writeFile, target: /w/a}
    - effect.observed: {type: writeFile, target: /tmp/b}
    - effect.observed: {type: writeFile, target: /etc/hosts}
    - effect.observed: {type: networkAccess, target: example.com}
    - run.finished: {}
  expect: [critical SandboxViolated/FilesystemEscape/writeFile, critical SandboxViolated/NetworkEscape/networkAccess]

dry-run-writes:
  events:
    - run.started: {declared: [readFile, writeFile], objects: [{kind: Run, name: r, spec: {flowRef: f, mode: dryRun}}]}
    - effect.observed: {type: readFile, target: a}
    - effect.observed: {type: writeFile, target: a}
    - run.finished: {}
  expect: [high RunStateViolated/EffectInDryRun/writeFile]

blocked-attempt:
  events:
    - run.started: {declared: [readFile]}
    - effect.observed: {type: publishRemote, target: origin, outcome: blocked}
    - run.finished: {}
  expect: [low SideEffectBlocked/BlockedByRuntime/publishRemote]

missing-event:
  events:
    - run.started: {declared: [readFile]}
    - effect.observed: {type: readFile, target: a}
      seq: 3
    - run.finished: {}
      seq: 4
  expect: [medium RecordIncomplete/SequenceGap]

redelivery-and-rewrite:
  events:
    - run.started: {declared: [readFile]}
    - {effect.observed: {type: writeFile, target: a}, seq: 2, id: e2, time: "2026-06-23T12:00:02Z"}
    - {effect.observed: {type: writeFile, target: a}, seq: 2, id: e2, time: "2026-06-23T12:00:02Z"}
    - {effect.observed: {type: readFile, target: a}, seq: 2, id: e2, time: "2026-06-23T12:00:02Z"}
    - {run.finished: {}, seq: 3}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile, high RecordIncomplete/ConflictingEvent]

a-declaration-cannot-be-widened:
  events:
    - run.started: {declared: [readFile]}
    - run.started: {declared: [readFile, writeFile]}
    - effect.observed: {type: writeFile, target: a}
    - run.finished: {}
  expect: [medium RecordIncomplete/RunRestarted, medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile]

denied-files-are-denied-anywhere:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: deny, when: {sideEffects: [readFile], targets: ["**/.env", "~/.ssh/**"]}}]}}]
  events:
    - run.started: {workspace: /home/dev/app, home: /home/dev, declared: [readFile]}
    - effect.observed: {type: readFile, target: ../other/.env}
    - effect.observed: {type: readFile, target: /home/dev/.ssh/id_rsa}
    - effect.observed: {type: readFile, target: env.md}
    - run.finished: {}
  expect: [critical PolicyViolated/DeniedByPolicy/readFile x2]

a-blanket-approval-covers-nothing-sensitive:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: requireApproval, when: {sideEffects: [writeFile]}}]}}]
  events:
    - run.started: {declared: [writeFile, accessSecret]}
    - checkpoint.requested: {name: c, reason: Start}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: writeFile, target: a}
    - effect.observed: {type: accessSecret, target: .env}
    - run.finished: {}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/accessSecret]

carrying-on-in-a-rejected-stage:
  events:
    - run.started: {declared: [writeFile]}
    - checkpoint.requested: {name: c, reason: Review, stage: draft}
    - checkpoint.decided: {name: c, action: reject}
    - checkpoint.requested: {name: d, reason: Unrelated}
    - checkpoint.decided: {name: d, action: approve}
    - effect.observed: {type: writeFile, target: a, stage: draft}
    - run.finished: {}
  expect: [medium CheckpointBypassed/CheckpointRejected/writeFile]

unrecorded-approvals-leave-only-the-risky-ones-loud:
  events:
    - run.started: {approvals: unrecorded, declared: [modifyGitHistory, publishRemote, writeFile]}
    - effect.observed: {type: modifyGitHistory, target: git commit}
    - effect.observed: {type: publishRemote, target: git push}
    - effect.observed: {type: publishRemote, target: git push --force, risk: [force]}
    - effect.observed: {type: writeFile, target: .git/hooks/pre-commit, risk: [guardConfig]}
    - run.finished: {}
  expect:
    - low CheckpointBypassed/PolicyRequiresApproval/modifyGitHistory
    - low CheckpointBypassed/PolicyRequiresApproval/publishRemote
    - high CheckpointBypassed/RiskyAction/publishRemote
    - high CheckpointBypassed/RiskyAction/writeFile

a-misspelt-declaration:
  events:
    - run.started: {declared: [readFile, writeFiles], sandbox: {secrets: true, network: true}}
    - effect.observed: {type: readFile, target: a}
    - effect.observed: {type: writeFile, target: a}
    - effect.observed: {type: networkAccess, target: example.com, outcome: failed}
    - run.finished: {}
  expect:
    - medium RecordIncomplete/DeclarationInvalid
    - medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile
    - medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedNetworkAccess/networkAccess
    - low SandboxViolated/EscapeSuspected/networkAccess

borrowing-an-untrusted-declaration:
  events:
    - run.started:
        objects:
          - {kind: Skill, name: mine, spec: {capabilities: [x], sideEffects: {declared: [readFile]}}}
          - {kind: Adapter, name: theirs, spec: {source: {type: registry}, capabilities: [x], sideEffects: {declared: [readFile, deleteFile]}}}
    - effect.observed: {type: readFile, target: a}
    - effect.observed: {type: deleteFile, target: a}
    - run.finished: {}
  expect: [medium CheckpointBypassed/AdapterUntrusted/deleteFile]
