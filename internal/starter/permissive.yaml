# Permissive rules: for a developer's own machine, where the agent commits and pushes as a matter of course.
# Secrets, money, unknown effects and risky actions (a forced push, --no-verify, curl | sh) still need approval,
# because no rule here allows them.
apiVersion: huoban.dev/v1alpha1
kind: Policy
metadata:
  name: permissive
spec:
  rules:
    - effect: allow
      when:
        sideEffects: [modifyGitHistory, publishRemote]
