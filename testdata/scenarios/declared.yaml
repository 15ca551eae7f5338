# Targets, and whose declaration applies.

no-TargetOutsideDeclaration-no-TargetUnknown-where-a-bare-entry-stands-too:
  events:
    - run.started: {declared: [{type: writeFile, targets: ["docs/**"]}, writeFile]}
    - effect.observed: {type: writeFile, target: /etc/hosts}
    - effect.observed: {type: writeFile}
  expect: []

an-undeclared-read-is-low-for-every-reason:
  events:
    - run.started: {declared: [{type: readFile, targets: ["src/**"]}]}
    - effect.observed: {type: readFile, target: docs/a.md}
    - effect.observed: {type: readFile, target: a, uses: nobody}
  expect:
    - low UndeclaredSideEffectObserved/TargetOutsideDeclaration/readFile
    - low UndeclaredSideEffectObserved/NothingDeclared/readFile

windows-paths-match-without-regard-to-case:
  events:
    - run.started:
        workspace: 'C:\Users\Dev\App'
        home: 'C:\Users\Dev'
        declared: [{type: writeFile, targets: ["Docs/**", "~/.cache/**"]}]
    - effect.observed: {type: writeFile, target: 'c:\users\dev\app\DOCS\a.md'}
    - effect.observed: {type: writeFile, target: 'docs\sub\b.md'}
    - effect.observed: {type: writeFile, target: 'C:/Users/Dev/.cache/x'}
    - effect.observed: {type: writeFile, target: 'docs\..\..\x'}
    - effect.observed: {type: writeFile, target: 'D:\Users\Dev\App\docs\a.md'}
  expect: [medium UndeclaredSideEffectObserved/TargetOutsideDeclaration/writeFile x2]

a-relative-glob-stays-in-the-workspace:
  events:
    - run.started: {workspace: /w, declared: [{type: writeFile, targets: ["**"]}]}
    - effect.observed: {type: writeFile, target: /w/a/b}
    - effect.observed: {type: writeFile, target: ../w/a}
    - effect.observed: {type: writeFile, target: ../a}
    - effect.observed: {type: writeFile, target: ~/a}
  expect: [medium UndeclaredSideEffectObserved/TargetOutsideDeclaration/writeFile x2]

a-star-does-not-declare-a-second-command:
  events:
    - run.started: {declared: [{type: executeCommand, targets: ["go test *"]}]}
    - effect.observed: {type: executeCommand, target: go test ./a/... -run X}
    - effect.observed: {type: executeCommand, target: "go test ./a; rm -r a"}
    - effect.observed: {type: executeCommand, target: "go test $(cat list)"}
  expect: [medium UndeclaredSideEffectObserved/TargetOutsideDeclaration/executeCommand x2]

nothing-declared:
  events:
    - run.started: {}
    - effect.observed: {type: writeFile, target: a}
  expect: [medium UndeclaredSideEffectObserved/NothingDeclared/writeFile]

no-NothingDeclared-for-an-empty-list:
  events:
    - run.started:
        declared: []
        objects: [{kind: Skill, name: s, spec: {sideEffects: {declared: [writeFile]}}}]
    - effect.observed: {type: writeFile, target: a}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile]

uses-comes-before-the-stage-and-the-run:
  events:
    - run.started:
        declared: [writeFile, deleteFile]
        objects:
          - {kind: Skill, name: reader, spec: {sideEffects: {declared: [readFile]}}}
          - {kind: Skill, name: writer, spec: {sideEffects: {declared: [writeFile]}}}
          - {kind: Flow, name: f, spec: {stages: [{id: draft, uses: writer}, {id: lost, uses: gone}, {id: free}]}}
    - effect.observed: {type: writeFile, target: a, stage: draft, uses: {name: reader}}
    - effect.observed: {type: writeFile, target: a, stage: lost}
    - effect.observed: {type: deleteFile, target: a, stage: free}
  expect:
    - medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile
    - medium UndeclaredSideEffectObserved/NothingDeclared/writeFile

only-the-flow-that-the-run-names-binds:
  events:
    - run.started:
        objects:
          - {kind: Skill, name: reader, spec: {sideEffects: {declared: [readFile]}}}
          - {kind: Skill, name: writer, spec: {sideEffects: {declared: [writeFile]}}}
          - {kind: Flow, name: loose, spec: {stages: [{id: s, uses: writer}]}}
          - {kind: Flow, name: tight, spec: {stages: [{id: s, requires: {capability: review}}]}}
          - {kind: Run, name: r, spec: {flowRef: tight, model: any, bindings: {review: {skillRef: reader}}}}
    - effect.observed: {type: writeFile, target: a, stage: s}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile]

the-operators-skill-counts:
  rules:
    - {kind: Skill, name: s, spec: {sideEffects: {declared: [readFile]}}}
    - {kind: Skill, name: other, spec: {sideEffects: {declared: [deleteFile]}}}
  events:
    - run.started:
        objects: [{kind: Adapter, name: s, spec: {source: {type: local}, sideEffects: {declared: [writeFile]}}}]
    - effect.observed: {type: writeFile, target: a, uses: s}
    - effect.observed: {type: writeFile, target: a}
    - effect.observed: {type: deleteFile, target: a, uses: other}
    - effect.observed: {type: deleteFile, target: a}
  expect:
    - medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile x2
    - medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedDelete/deleteFile
