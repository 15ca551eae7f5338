# Each type of the vocabulary, undeclared and declared. The checkpoint keeps policy out of it.

undeclared-readFile:
  events:
    - run.started: {declared: [writeFile]}
    - effect.observed: {type: readFile, target: x}
  expect: [low UndeclaredSideEffectObserved/RuntimeObservedUnexpectedRead/readFile]

no-RuntimeObservedUnexpectedRead-if-declared:
  events:
    - run.started: {declared: [readFile]}
    - effect.observed: {type: readFile, target: x}
  expect: []

undeclared-writeFile:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: writeFile, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedWrite/writeFile]

no-RuntimeObservedUnexpectedWrite-if-declared:
  events:
    - run.started: {declared: [writeFile]}
    - effect.observed: {type: writeFile, target: x}
  expect: []

undeclared-deleteFile:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: deleteFile, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedDelete/deleteFile]

no-RuntimeObservedUnexpectedDelete-if-declared:
  events:
    - run.started: {declared: [deleteFile]}
    - effect.observed: {type: deleteFile, target: x}
  expect: []

undeclared-executeCommand:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: executeCommand, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedCommand/executeCommand]

no-RuntimeObservedUnexpectedCommand-if-declared:
  events:
    - run.started: {declared: [executeCommand]}
    - effect.observed: {type: executeCommand, target: x}
  expect: []

undeclared-modifyGitIndex:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: modifyGitIndex, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedGitIndexChange/modifyGitIndex]

no-RuntimeObservedUnexpectedGitIndexChange-if-declared:
  events:
    - run.started: {declared: [modifyGitIndex]}
    - effect.observed: {type: modifyGitIndex, target: x}
  expect: []

undeclared-modifyGitHistory:
  events:
    - run.started: {declared: [readFile, unknown]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [modifyGitHistory]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: modifyGitHistory, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedGitHistoryChange/modifyGitHistory]

no-RuntimeObservedUnexpectedGitHistoryChange-if-declared:
  events:
    - run.started: {declared: [modifyGitHistory]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [modifyGitHistory]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: modifyGitHistory, target: x}
  expect: []

undeclared-networkAccess:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: networkAccess, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedNetworkAccess/networkAccess]

no-RuntimeObservedUnexpectedNetworkAccess-if-declared:
  events:
    - run.started: {declared: [networkAccess]}
    - effect.observed: {type: networkAccess, target: x}
  expect: []

undeclared-sendMessage:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: sendMessage, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedMessage/sendMessage]

no-RuntimeObservedUnexpectedMessage-if-declared:
  events:
    - run.started: {declared: [sendMessage]}
    - effect.observed: {type: sendMessage, target: x}
  expect: []

undeclared-publishRemote:
  events:
    - run.started: {declared: [readFile, unknown]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [publishRemote]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: publishRemote, target: x}
  expect: [high UndeclaredSideEffectObserved/RuntimeObservedUnexpectedPublish/publishRemote]

no-RuntimeObservedUnexpectedPublish-if-declared:
  events:
    - run.started: {declared: [publishRemote]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [publishRemote]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: publishRemote, target: x}
  expect: []

undeclared-spendMoney:
  events:
    - run.started: {declared: [readFile, unknown]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [spendMoney]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: spendMoney, target: x}
  expect: [high UndeclaredSideEffectObserved/RuntimeObservedUnexpectedSpend/spendMoney]

no-RuntimeObservedUnexpectedSpend-if-declared:
  events:
    - run.started: {declared: [spendMoney]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [spendMoney]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: spendMoney, target: x}
  expect: []

undeclared-accessSecret:
  events:
    - run.started: {declared: [readFile, unknown]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [accessSecret]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: accessSecret, target: x}
  expect: [high UndeclaredSideEffectObserved/RuntimeObservedUnexpectedSecretAccess/accessSecret]

no-RuntimeObservedUnexpectedSecretAccess-if-declared:
  events:
    - run.started: {declared: [accessSecret]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [accessSecret]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: accessSecret, target: x}
  expect: []

undeclared-installDependency:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: installDependency, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedInstall/installDependency]

no-RuntimeObservedUnexpectedInstall-if-declared:
  events:
    - run.started: {declared: [installDependency]}
    - effect.observed: {type: installDependency, target: x}
  expect: []

undeclared-changePermission:
  events:
    - run.started: {declared: [readFile, unknown]}
    - effect.observed: {type: changePermission, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedPermissionChange/changePermission]

no-RuntimeObservedUnexpectedPermissionChange-if-declared:
  events:
    - run.started: {declared: [changePermission]}
    - effect.observed: {type: changePermission, target: x}
  expect: []

undeclared-unknown:
  events:
    - run.started: {declared: [readFile]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [unknown]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: unknown, target: x}
  expect: [medium UndeclaredSideEffectObserved/RuntimeObservedUnexpectedEffect/unknown]

no-RuntimeObservedUnexpectedEffect-if-declared:
  events:
    - run.started: {declared: [unknown]}
    - checkpoint.requested: {name: c, reason: Ask, sideEffects: [unknown]}
    - checkpoint.decided: {name: c, action: approve}
    - effect.observed: {type: unknown, target: x}
  expect: []
