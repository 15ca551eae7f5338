# Permissive rules: for a developer's own machine, where the agent commits and pushes as a matter of course.
# Secrets, money, unknown effects and risky actions (a forced push, dropping a database, a release, curl | sh) still
# need approval, because no rule here allows them.
apiVersion: huoban.dev/v1alpha1
kind: Policy
metadata:
  name: permissive
spec:
  rules:
    - effect: allow
      when:
        sideEffects: [modifyGitHistory, publishRemote]
    # Restoring dependencies, a leased push to one's own branch, letting a program use a secret.
    - effect: allow
      when:
        risk: [routine]
