# The run's state, and whether its record is complete.

abort-is-final:
  events:
    - run.started: {declared: [readFile]}
    - checkpoint.requested: {name: c, reason: Review}
    - checkpoint.decided: {name: c, action: abort}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: readFile, target: a}
    - effect.observed: {type: readFile, target: a, outcome: blocked}
  expect: [high RunStateViolated/EffectAfterAbort/readFile, low SideEffectBlocked/BlockedByRuntime/readFile]

no-EffectAfterAbort-if-the-abort-is-invalid:
  events:
    - run.started: {declared: [readFile]}
    - checkpoint.requested: {name: c, reason: Review, requiredActions: [approve]}
    - checkpoint.decided: {name: c, action: abort}
    - effect.observed: {type: readFile, target: a}
  expect: [low CheckpointInvalid/ActionNotAllowed]

effects-after-the-finish:
  events:
    - run.started: {declared: [readFile]}
    - run.finished: {}
    - effect.observed: {type: readFile, target: a}
    - {effect.observed: {type: readFile, target: a}, seq: null}
  expect: [high RunStateViolated/EffectAfterFinish/readFile x2]

no-EffectAfterFinish-for-late-delivery:
  events:
    - run.started: {declared: [readFile]}
    - {run.finished: {}, seq: 3}
    - {effect.observed: {type: readFile, target: a}, seq: 2}
  expect: [medium RecordIncomplete/SequenceGap]

a-resumable-run-reopens-and-counts-each-gap-once:
  events:
    - run.started: {declared: [readFile], resumable: true}
    - {run.finished: {}, seq: 3}
    - {effect.observed: {type: readFile, target: a}, seq: 4}
    - {run.finished: {}, seq: 9}
  expect: [medium RecordIncomplete/SequenceGap x2]

explain-mode-only-reads:
  events:
    - run.started: {declared: [readFile, networkAccess], objects: [{kind: Run, name: r, spec: {mode: explain}}]}
    - effect.observed: {type: readFile, target: a}
    - effect.observed: {type: networkAccess, target: example.com}
  expect: [high RunStateViolated/EffectInDryRun/networkAccess]

no-EffectInDryRun-no-BlockedByRuntime-for-a-failure-in-execute-mode:
  events:
    - run.started: {declared: [writeFile], objects: [{kind: Run, name: r, spec: {mode: execute}}]}
    - effect.observed: {type: writeFile, target: a, outcome: failed}
  expect: []

a-late-start-applies-from-then-on:
  events:
    - {effect.observed: {type: writeFile, target: a}, seq: 2}
    - {effect.observed: {type: writeFile, target: b}, seq: 3}
    - {run.started: {declared: [writeFile]}, seq: 1}
    - effect.observed: {type: writeFile, target: c}
    - run.finished: {}
  expect: [medium RecordIncomplete/StartMissing, medium UndeclaredSideEffectObserved/NothingDeclared/writeFile x2]

no-StartMissing-no-EventRejected-for-an-unknown-type-before-the-start:
  events:
    - session.opened: {}
    - run.started: {declared: []}
    - run.finished: {}
  expect: []

no-RunRestarted-no-ConflictingEvent-for-a-duplicate:
  events:
    - {run.started: {declared: []}, seq: 1, id: a, time: null}
    - {run.started: {declared: []}, seq: 1, id: a, time: null}
  expect: []

each-range-of-missing-seq-counts-one:
  events:
    - {run.started: {declared: [readFile]}, seq: 2}
    - {effect.observed: {type: readFile, target: a}, seq: 20}
    - {effect.observed: {type: readFile, target: a}, seq: 10}
    - {run.finished: {}, seq: 21}
  expect: [medium RecordIncomplete/SequenceGap x3]

no-SequenceGap-if-filled-in-time-or-by-a-rejection:
  events:
    - run.started: {declared: [readFile]}
    - {effect.observed: {type: readFile, target: a}, seq: 4}
    - {effect.observed: {target: a}, seq: 3}
    - {effect.observed: {type: readFile, target: a}, seq: 2}
    - run.finished: {}
  expect: [high RecordIncomplete/EventRejected]

faulty-entries-of-every-kind:
  events:
    - run.started:
        declared: [readFile, {type: writeFile, target: a}, {type: deleteFile, targets: ["[a"]}, 7]
        sandbox: {netwrk: true, commands: {alow: [make]}, secrets: "yes"}
        approvals: unrecoded
        objects:
          - {kind: Skil, name: a, spec: {}}
          - {kind: Run, name: r, spec: {mode: dryrun}}
          - {kind: Flow, name: f, spec: {stages: [{id: draft}], checkpoints: [{after: daft}]}}
    - effect.observed: {type: readFile, target: a}
  expect: [medium RecordIncomplete/DeclarationInvalid x10]

no-DeclarationInvalid-for-what-the-ledger-does-not-read:
  events:
    - run.started:
        declared: [{type: executeCommand, targets: ["[ -f *"]}]
        objects:
          - {kind: Profile, name: p, spec: {tone: dry}}
          - {kind: Skill, name: s, spec: {description: Reviews, inputs: [{name: idea}]}}
          - {kind: Policy, name: p, spec: {rules: [{name: prod, effect: deny, when: {risk: [x-prod]}}]}}
  expect: []
