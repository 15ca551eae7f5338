# Strict rules: for unattended agents near production. Reading is free; every change waits for a checkpoint, and
# whatever leaves the machine waits for an approver who is not the runtime.
apiVersion: huoban.dev/v1alpha1
kind: Policy
metadata:
  name: strict
spec:
  defaults:
    unknownSideEffect: deny
  rules:
    # 1. No secrets, whether they are reported as such...
    - effect: deny
      when:
        sideEffects: [accessSecret]
    # 2. ...or as files.
    - effect: deny
      when:
        sideEffects: [readFile, writeFile, deleteFile, changePermission]
        targets: ["**/.ssh/**", "**/.aws/**", "**/.gnupg/**", "**/.netrc", "**/.env"]
    # 3. No way round the guards.
    - effect: deny
      when:
        risk: [force, skipHooks, remoteCode, guardConfig, unguarded, exfiltrate]
    # 4. Changes on the machine.
    - effect: requireApproval
      when:
        sideEffects: [writeFile, deleteFile, executeCommand, modifyGitIndex, changePermission, networkAccess]
    # 5. Changes that others see, or that bring in others' code.
    - effect: requireApproval
      independent: true
      when:
        sideEffects: [modifyGitHistory, publishRemote, sendMessage, spendMoney, installDependency]
    # 6. Merging a pull request, and what cannot be undone.
    - effect: requireApproval
      independent: true
      when:
        risk: [merge, destroy, discard, remoteChange]
