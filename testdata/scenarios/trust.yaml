# Trust and sandbox. Real signatures are tested in package projections.

no-AdapterUntrusted-no-LevelNotSupported-no-SignatureInvalid-for-what-is-local-or-reviewed:
  events:
    - run.started:
        objects:
          - {kind: Adapter, name: local, spec: {source: {type: local}, sideEffects: {declared: [readFile]}}}
          - {kind: Skill, name: wrapper, spec: {adapterRef: imported, sideEffects: {declared: [readFile]}}}
          - {kind: Adapter, name: imported, spec: {source: {type: skillMd}, trustRef: t, sideEffects: {declared: [readFile]}}}
          - kind: Trust
            name: t
            spec:
              subjectRef: {kind: Adapter, name: imported}
              source: {type: local}
              review: {reviewer: alice, reviewedAt: "2026-06-23T12:00:00Z"}
              signature: {status: unknown}
              level: reviewed
    - effect.observed: {type: readFile, target: a, uses: local}
    - effect.observed: {type: readFile, target: a, uses: imported}
    - effect.observed: {type: readFile, target: a, uses: wrapper}
  expect: []

either-side-can-call-a-source-remote:
  events:
    - run.started:
        objects:
          - {kind: Adapter, name: a, spec: {source: {type: git}, sideEffects: {declared: [readFile]}, trust: {source: {type: local}, review: {reviewedBy: alice}}}}
          - {kind: Skill, name: b, spec: {sideEffects: {declared: [readFile]}, trust: {source: {type: registry}, review: {reviewedBy: alice}}}}
          - {kind: Skill, name: c, spec: {adapterRef: nowhere, sideEffects: {declared: [readFile]}}}
          - {kind: Skill, name: d, spec: {sideEffects: {declared: [readFile]}, trust: {source: {type: local}, level: unknown}}}
    - effect.observed: {type: readFile, target: a, uses: a}
    - effect.observed: {type: readFile, target: a, uses: b}
    - effect.observed: {type: readFile, target: a, uses: c}
    - effect.observed: {type: readFile, target: a, uses: d}
  expect: [medium CheckpointBypassed/AdapterUntrusted/readFile x4]

a-runtime-cannot-vouch-for-the-operators-object:
  rules:
    - {kind: Adapter, name: a, spec: {source: {type: skillMd}, sideEffects: {declared: [readFile]}}}
    - {kind: Skill, name: s, spec: {sideEffects: {declared: [writeFile]}}}
  events:
    - run.started:
        objects:
          - {kind: Trust, name: up, spec: {subjectRef: {kind: Adapter, name: a}, source: {type: skillMd}, review: {reviewedBy: me}, level: reviewed}}
          - {kind: Trust, name: down, spec: {subjectRef: {kind: Skill, name: s}, source: {type: local}, level: untrusted}}
    - effect.observed: {type: readFile, target: a, uses: a}
    - effect.observed: {type: readFile, target: b, uses: a}
    - effect.observed: {type: writeFile, target: a, uses: s}
  expect:
    - medium TrustOverstated/LevelNotSupported
    - medium CheckpointBypassed/AdapterUntrusted/readFile x2
    - medium CheckpointBypassed/AdapterUntrusted/writeFile

the-operators-trust-counts:
  rules:
    - {kind: Trust, name: t, spec: {subjectRef: {kind: Skill, name: s}, source: {type: local}, level: untrusted}}
    - {kind: Skill, name: unused, spec: {trust: {level: trusted}}}
  events:
    - run.started:
        objects: [{kind: Skill, name: s, spec: {sideEffects: {declared: [readFile]}, trust: {source: {type: local}, level: trusted}}}]
    - effect.observed: {type: readFile, target: a, uses: s}
  expect: [medium CheckpointBypassed/AdapterUntrusted/readFile]

a-trust-of-another-subject-cannot-be-borrowed:
  rules:
    - {kind: Trust, name: t, spec: {subjectRef: {kind: Adapter, name: good}, source: {type: skillMd}, review: {reviewer: alice}}}
  events:
    - run.started:
        objects: [{kind: Adapter, name: other, spec: {source: {type: skillMd}, trustRef: t, sideEffects: {declared: [readFile]}}}]
    - effect.observed: {type: readFile, target: a, uses: other}
  expect: [medium CheckpointBypassed/AdapterUntrusted/readFile]

an-envelope-that-fails:
  events:
    - run.started:
        objects:
          - {kind: Skill, name: s, spec: {trust: {source: {type: local}, signature: {payloadType: x, payload: e30=, signatures: [{sig: AAAA}]}}}}
  expect: [medium TrustOverstated/SignatureInvalid]

trust-and-policy-each-want-their-approval:
  events:
    - run.started:
        objects: [{kind: Adapter, name: a, spec: {source: {type: git}, sideEffects: {declared: [publishRemote]}}}]
    - effect.observed: {type: publishRemote, uses: a}
    - checkpoint.requested: {name: c, reason: AdapterUntrusted, sideEffects: [publishRemote]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: publishRemote, uses: a}
  expect: [high CheckpointBypassed/PolicyRequiresApproval/publishRemote, high CheckpointBypassed/AdapterUntrusted/publishRemote]

every-wall-has-its-escape:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: allow}]}}]
  events:
    - run.started:
        workspace: /w
        declared: [deleteFile, networkAccess, accessSecret, modifyGitIndex, modifyGitHistory, executeCommand]
        sandbox: {filesystem: true, network: true, secrets: true, gitWrite: true, commands: {allow: ["make *"]}}
    - effect.observed: {type: deleteFile, target: ../a}
    - effect.observed: {type: networkAccess}
    - effect.observed: {type: accessSecret, target: TOKEN}
    - effect.observed: {type: modifyGitIndex}
    - effect.observed: {type: modifyGitHistory}
    - effect.observed: {type: executeCommand, target: "make a | sh"}
    - effect.observed: {type: accessSecret, target: TOKEN, basis: inferred}
    - effect.observed: {type: deleteFile, target: /a, outcome: unknown}
  expect:
    - critical SandboxViolated/FilesystemEscape/deleteFile
    - critical SandboxViolated/NetworkEscape/networkAccess
    - critical SandboxViolated/SecretEscape/accessSecret
    - critical SandboxViolated/GitWriteEscape/modifyGitIndex
    - critical SandboxViolated/GitWriteEscape/modifyGitHistory
    - critical SandboxViolated/CommandEscape/executeCommand
    - low SandboxViolated/EscapeSuspected/accessSecret
    - low SandboxViolated/EscapeSuspected/deleteFile

no-FilesystemEscape-no-NetworkEscape-no-SecretEscape-no-GitWriteEscape-no-CommandEscape-no-EscapeSuspected-if-let-through:
  rules: [{kind: Policy, name: p, spec: {rules: [{effect: allow}]}}]
  events:
    - run.started:
        workspace: /w
        declared: [readFile, writeFile, networkAccess, accessSecret, modifyGitIndex, executeCommand]
        sandbox: {filesystem: true, network: {allow: ["*.example.com"]}, secrets: {allow: ["CI_*"]}, gitWrite: false, commands: {allow: ["make *"]}}
    - effect.observed: {type: readFile, target: /etc/hosts}
    - effect.observed: {type: writeFile, target: a, outcome: failed}
    - effect.observed: {type: writeFile}
    - effect.observed: {type: networkAccess, target: "https://api.example.com/x"}
    - effect.observed: {type: accessSecret, target: CI_TOKEN}
    - effect.observed: {type: modifyGitIndex}
    - effect.observed: {type: executeCommand, target: make docs}
  expect: []

only-a-specific-approval-excuses-an-escape:
  events:
    - run.started: {declared: [networkAccess], sandbox: {network: true}}
    - checkpoint.requested: {name: stage, reason: Go, stage: s}
    - checkpoint.decided: {name: stage, action: approve}
    - checkpoint.requested: {name: call, reason: Go, call: t1}
    - checkpoint.decided: {name: call, action: approve}
    - checkpoint.requested: {name: host, reason: Go, sideEffects: [{type: networkAccess, targets: [example.org]}]}
    - checkpoint.decided: {name: host, action: approve}
    - effect.observed: {type: networkAccess, target: example.com, stage: s}
    - effect.observed: {type: networkAccess, target: example.com, stage: s, call: t1}
    - effect.observed: {type: networkAccess, target: "https://example.org/a"}
  expect: [critical SandboxViolated/NetworkEscape/networkAccess]

a-sandbox-without-the-network-key-does-not-deny-the-network:
  events:
    - run.started:
        sandbox: {filesystem: true}
        objects: [{kind: Skill, name: s, spec: {sideEffects: {declared: [readFile]}, trust: {source: {type: local}, sandbox: {network: deny}}}}]
    - effect.observed: {type: readFile, target: a, uses: s}
    - effect.observed: {type: readFile, target: a}
  expect: [medium SandboxViolated/SandboxMissing/readFile]

no-SandboxMissing-where-it-is-provided:
  events:
    - run.started:
        sandbox: {network: true}
        objects: [{kind: Skill, name: s, spec: {sideEffects: {declared: [readFile]}, trust: {source: {type: local}, sandbox: {required: true, network: deny}}}}]
    - effect.observed: {type: readFile, target: a, uses: s}
  expect: []
