package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// What is known of the repository's branches, worktrees and remotes, and what a push does with them.

// checkoutOf returns the folder of the worktree or workspace that dir lies in, or else dir.
func (s *session) checkoutOf(dir string) string {
	if worktree := s.worktreeOf(dir); worktree != "" {
		return worktree
	}
	if within(dir, s.workspace) {
		return s.workspace
	}
	return dir
}

// inStartingCheckout reports whether what the sender said of the branch holds in the working directory.
func (s *session) inStartingCheckout() bool {
	return s.kind == thisMachine && s.checkoutOf(s.dir) == s.checkoutOf(s.startDir)
}

// currentBranch returns the branch that is checked out in the working directory, or "".
func (s *session) currentBranch() string {
	switched, ok := s.history.Branches[s.checkoutOf(s.dir)]
	switch {
	case s.kind != thisMachine:
		return ""
	case ok && (switched.Reported == s.context.Branch || !s.inStartingCheckout()):
		return switched.Branch
	case s.inStartingCheckout() && s.context.Branch != "HEAD":
		return s.context.Branch
	}
	return ""
}

func (s *session) checkOut(dir string, branch word) {
	if !isName(branch) {
		branch.text = ""
	}
	if s.kind == thisMachine {
		put(&s.history.Branches, s.checkoutOf(dir), checkout{branch.text, s.context.Branch})
	}
}

// madeBranch notes a branch that holds nobody's work but the session's.
func (s *session) madeBranch(name word) {
	if isName(name) && !strings.Contains(name.text, "=") {
		put(&s.history.Made, name.text, true)
	}
}

func (s *session) isDefaultBranch(branch string) bool {
	return branch == s.context.DefaultBranch || listed("main master", branch) ||
		s.context.DefaultBranch == "" && listed("trunk develop production prod", branch)
}

func printsBranch(c *call) { c.out = word{text: cmp.Or(c.currentBranch(), hole)} }

func printsRepository(c *call) {
	switch {
	case c.has("--show-toplevel") && c.owns(c.dir) && isAbsolute(c.checkoutOf(c.dir)):
		c.out = word{text: c.checkoutOf(c.dir)}
	case c.has("--git-dir") && c.owns(c.dir):
		c.out = word{text: c.checkoutOf(c.dir) + "/.git"}
	case c.has("--abbrev-ref") && c.anyOperand("HEAD"), c.subcommands[0].text == "symbolic-ref" && c.has("--short") && c.anyOperand("HEAD"):
		printsBranch(c)
	}
}

func addsWorktree(c *call) {
	if folder, ok := c.locate(c.operand(0)); ok && c.kind == thisMachine && !strings.HasPrefix(folder, hole) && !within(c.workspace, folder) {
		put(&c.history.Worktrees, folder, true)
		c.checkOut(folder, either(valueOf("-b -B"), allButFirst, somewhere)(c)[0])
		c.madeBranch(c.value("-b"))
	}
	c.do(writes(first))
}

// removesWorktree loses nothing unless it is forced, since git refuses to remove one that has changes. A session
// knows what is in its own.
func removesWorktree(c *call) {
	folder := c.resolve(c.operand(0).text)
	if c.has("-f --force") && c.worktreeOf(folder) == "" && (!c.isTemporary(folder) || c.operand(0).known()) {
		movesAway(first, events.RiskDiscard)(c)
	} else {
		movesAway(first, routine...)(c)
	}
}

func setsRemote(c *call) {
	if name, address := c.operand(0).text, c.operand(1).text; address != "" && c.subcommands[1].text != "rename" && c.kind == thisMachine {
		own := c.subcommands[1].text == "add" && listed("origin upstream fork", name) || !c.isForeignRemote(address) && isRemote(address) || c.isOwnRepository(address)
		if isRemote(address) {
			address = Host(address) + ":" + repositoryName(address[strings.LastIndexByte(address, '@')+1:])
		}
		put(&c.history.Remotes, name, remote{address, own})
	}
}

// remoteNamed returns the address of a remote, if that is known, and whether it is the repository's own.
func (c *call) remoteNamed(name string) (address string, own bool) {
	if name == "" {
		upstream, _, _ := strings.Cut(c.context.Upstream, "/")
		name = cmp.Or(upstream, "origin")
	}
	set, ok := c.history.Remotes[name]
	switch {
	case isRemote(name):
		return name, c.isOwnRepository(name)
	case ok && c.kind == thisMachine:
		return set.Address, set.Own
	case c.owns(c.dir):
		return c.context.Remotes[name], !strings.Contains(name, hole)
	}
	return "", false
}

// isOwnRepository reports whether an address, or a forge's OWNER/NAME, is one of the project's remotes. If the sender
// does not know those, the workspace's name has to do.
func (s *session) isOwnRepository(address string) bool {
	name := repositoryName(address)
	for _, own := range s.context.Remotes {
		if repositoryName(own) == name && (!isRemote(address) || Host(address) == Host(own)) {
			return true
		}
	}
	if len(s.context.Remotes) > 0 || isRemote(address) && !listed("github.com gitlab.com bitbucket.org", Host(address)) {
		return false
	}
	return name != "" && slices.Contains(strings.Split(strings.ToLower(s.workspace), "/"), path.Base(name))
}

// repositoryName returns the lower-cased OWNER/NAME that an address ends in.
func repositoryName(address string) string {
	elements := strings.FieldsFunc(strings.ToLower(address), func(r rune) bool { return r == '/' || r == ':' })
	return strings.TrimSuffix(strings.Join(elements[max(0, len(elements)-2):], "/"), ".git")
}

// contactsRemote is an access to the remote that the first operand names, or to the usual one.
func contactsRemote(c *call) {
	name := c.operand(0).text
	if address, own := c.remoteNamed(name); !isLocalRepository(name) && !isLocalRepository(address) && (address != "" || !c.connected) {
		if address == "" && own && (name == "" || name == "origin") {
			address = c.context.OriginHost
		}
		c.connect(address, routineIf(own)...)
		c.authenticateBy(c.operand(0))
	}
}

func isLocalRepository(remote string) bool {
	return isAbsolute(remote) || matches(".|..|./*|../*|file://*", remote)
}

func push(c *call) {
	dryWith("-n")(c)
	label := c.labelWith()
	if i := slices.IndexFunc(c.options, func(o option) bool {
		return listed("-f -d --force --force-with-lease --delete --mirror --prune", o.name)
	}); i >= 0 {
		label += " " + c.options[i].name
	}
	if c.has("--no-verify") {
		label += " --no-verify"
	}
	label += strings.TrimPrefix(c.labelWith(c.operands...), c.labelWith())
	if len(c.operands) == 0 {
		c.operands = c.values("--repo")
	}
	name := c.operand(0).text
	address, own := c.remoteNamed(name)
	for _, ref := range c.pushedRefs() {
		risks := c.hookRisk()
		forced, leased := ref.forced || c.has("-f -d --force --delete --mirror --prune"), c.has("--force-with-lease")
		if forced || leased {
			risks = append(risks, events.RiskForce)
		}
		switch {
		case listed("heroku dokku production prod deploy", name):
			risks = append(risks, events.RiskRelease)
		case !own && c.isForeignRemote(address), c.stagedSecret:
			risks = append(risks, events.RiskExfiltrate)
		case own && !forced && (!leased || ref.branch != "" && !c.isDefaultBranch(ref.branch) && !strings.HasPrefix(ref.branch, "refs/")):
			risks = append(risks, events.RiskRoutine)
		}
		if !c.dryRun {
			c.record(events.Effect{Type: events.PublishRemote, Target: label, Branch: ref.branch, Risk: risks})
		}
	}
	contactsRemote(c)
}

// isForeignRemote reports whether the workspace's history does not belong at an address that is none of its remotes. Where
// those are not known, an address with a token in it is most likely one of them, spelled out to get past a login.
func (c *call) isForeignRemote(address string) bool {
	hasToken := matches("http*://*:*@*", address) && len(c.context.Remotes) == 0
	return c.owns(c.dir) && isRemote(address) && !strings.Contains(address[strings.LastIndexByte(address, '@')+1:], hole) &&
		!isLoopback(Host(address)) && !hasToken
}

type pushedRef struct {
	branch string // empty if it is not known
	forced bool
}

func (c *call) pushedRefs() (refs []pushedRef) {
	specs := allButFirst(c)
	for i, spec := range specs {
		if spec.text == "tag" && i+1 < len(specs) {
			continue
		}
		source, target, paired := strings.Cut(strings.TrimPrefix(spec.text, "+"), ":")
		if !paired {
			target = source
		}
		switch target = strings.TrimPrefix(strings.TrimPrefix(target, "refs/heads/"), "heads/"); {
		case target == "HEAD" || target == "@":
			target = c.currentBranch()
		case !isName(spec.withListedText(target)) || isGlob(target):
			target = ""
		case i > 0 && specs[i-1].text == "tag":
			target = "refs/tags/" + target
		}
		refs = append(refs, pushedRef{target, matches("+*|:*", spec.text) && spec.text != ":"})
	}
	reconfigured := slices.ContainsFunc(c.values("-c"), func(w word) bool { return matches("push.default=*|remote.*.push=*", w.text) })
	switch {
	case c.has("--tags"):
		return append(refs, pushedRef{branch: "refs/tags/*"})
	case len(refs) > 0:
		return refs
	case c.has("--all --branches --mirror") || reconfigured:
		return []pushedRef{{}}
	}
	branch := c.currentBranch()
	remote, upstream, _ := strings.Cut(c.context.Upstream, "/")
	if upstream != "" && branch == c.context.Branch && c.inStartingCheckout() && listed(remote, cmp.Or(c.operand(0).text, remote)) && upstream != branch {
		// Whether git sends it to its upstream or to its own name depends on a setting.
		return []pushedRef{{branch: upstream}, {branch: branch}}
	}
	return []pushedRef{{branch: branch}}
}

func currentBranch(c *call) []word { return []word{{text: c.currentBranch()}} }

// pushesBranch is a push by another tool than git, or a pull request that offers a branch.
func pushesBranch(branches picker) action {
	return func(c *call) {
		var risks []events.Risk
		if c.has("--force") || c.has("-f") && c.name != "gh" && c.name != "glab" {
			risks = append(risks, events.RiskForce)
		}
		for _, branch := range either(branches, somewhere)(c) {
			c.publishBranch(c.label(), branch, risks...)
		}
		network(c)
	}
}

func (c *call) publishBranch(target string, branch word, risks ...events.Risk) {
	if branch.text = branch.text[strings.IndexByte(branch.text, ':')+1:]; !isName(branch) {
		branch.text = ""
	}
	if !c.dryRun {
		c.record(events.Effect{Type: events.PublishRemote, Target: target, Branch: branch.text, Risk: risks})
	}
}
