package shell

import "github.com/huoban-ledger/hbledger/events"

// agentRules covers coding agents, which one agent can start without the checks that it has itself, and what guards them.
func agentRules() []rule {
	dropsGuardWith := func(names, patterns string) action {
		return func(c *call) {
			for _, o := range c.options {
				if listed(names, o.name) && matches(patterns, o.value.text) {
					unguards(o.name)(c)
				}
			}
		}
	}
	dropsGuard := func(names string) action { return dropsGuardWith(names, "*") }
	return []rule{
		on("pre-commit|prek|lefthook|husky|overcommit install|uninstall|init", changesGuard(".git/hooks")),
		on("direnv allow", changesGuard("~/.local/share/direnv/allow")),
		on("claude|codex|gemini|copilot|opencode mcp add|add-json|remove", changesGuard(hole)),
		on("claude|codex|gemini mcp list|get", secret), // with the headers and variables that servers are given
		on("claude setup-token", secret),
		on("claude config set|add|remove", changesGuard(hole)),
		on("claude plugin|plugins install", installs),
		on("claude plugin|plugins disable|uninstall", changesGuard(hole)),
		on("claude", dropsGuard("--dangerously-skip-permissions --allow-dangerously-skip-permissions --bare"),
			dropsGuardWith("--permission-mode", "bypassPermissions"), dropsGuardWith("--settings", "*disableAllHooks*true*|*bypassPermissions*"),
			dropsGuardWith("--allowedTools --allowed-tools", "Bash|Bash,*|*,Bash|*,Bash,*")).values("--permission-mode --settings --allowedTools --allowed-tools"),
		on("codex", dropsGuard("--dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust --yolo --full-auto"),
			dropsGuardWith("-s --sandbox -c --config", "*danger-full-access*"), dropsGuardWith("-a --ask-for-approval", "never"),
			dropsGuardWith("-c --config", "approval_policy*never*|*hooks*false"), dropsGuardWith("--disable", "*hooks")).
			values("-s -a -c -m -C --sandbox --ask-for-approval --config --disable"),
		on("gemini extensions install|link", installs),
		on("copilot plugin install", installs),
		on("opencode", dropsGuard("--auto --yolo --dangerously-skip-permissions --pure")), // the last loads no plugin
		on("gemini|qwen", dropsGuard("-y --yolo"), dropsGuardWith("--approval-mode", "yolo")).values("-p -m --approval-mode"),
		on("copilot deploy|app|env|svc|job", byVerb), // AWS's tool of that name
		on("copilot", dropsGuard("--allow-all --allow-all-tools --allow-all-paths --yolo")).values("-p"),
		on("cursor-agent|agent", dropsGuard("-f --force --yolo"), dropsGuardWith("--sandbox", "disabled")).values("--sandbox"),
		on("aider|interpreter", dropsGuard("-y --yes --yes-always --auto_run")),
		on("q|kiro-cli chat", dropsGuard("-a --trust-all-tools")),
		on("amp|crush|cline|droid|kimi|vibe|cn|kilo|kilocode|openhands", dropsGuard("--yolo --auto-approve --always-approve --dangerously-allow-all --dangerously-skip-permissions --skip-permissions-unsafe --auto")),

		options("hbledger", "-o -f --data --server"),
		on("hbledger hook install|uninstall", changesGuard(hole)),
		on("hbledger apply|decide|erase|ack", has(events.ExecuteCommand, events.RiskGuardConfig)),
		on("hbledger identity add", has(events.ExecuteCommand, events.RiskGuardConfig)),
	}
}
