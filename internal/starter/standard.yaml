# Standard rules: for a team whose agents work on shared repositories.
# Beside these, the defaults ask approval for secrets, money, publishing, git history, risky actions and unknown effects.
apiVersion: huoban.dev/v1alpha1
kind: Policy
metadata:
  name: standard
spec:
  rules:
    # 1. A coding task has no business with a person's keys. The globs name homes, so that a search through a whole
    #    project cannot overlap them.
    - effect: deny
      when:
        sideEffects: [readFile, writeFile, deleteFile, changePermission]
        targets:
          - "~/{.ssh/id_*,.ssh/authorized_keys,.aws/credentials,.gnupg/**}"
          - "/{root,home/*,Users/*}/{.ssh/id_*,.ssh/authorized_keys,.aws/credentials,.gnupg/**}"
    # 2. Nor with a copy of them, wherever it lies.
    - effect: deny
      when:
        sideEffects: [accessSecret]
        targets: ["*.ssh/id_*", "*.aws/credentials", "*.gnupg/*"]
    # 3. Nor with running what it has just downloaded.
    - effect: deny
      when:
        risk: [remoteCode]
    # 4. These reach beyond the working tree.
    - effect: requireApproval
      when:
        sideEffects: [installDependency, sendMessage]
    # 5. The runtime's own word is not enough for money.
    - effect: requireApproval
      independent: true
      when:
        sideEffects: [spendMoney]
