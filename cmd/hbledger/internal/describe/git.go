package describe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// localGit describes a change to the index or the history, whose target is such as "git commit --amend".
func localGit(e *events.Effect) string {
	words := append(strings.Fields(e.Target), "", "", "")
	switch verb, operand := words[1], short(words[2]); {
	case words[0] != "git":
	case verb == "commit" && strings.Contains(e.Target, "--amend"):
		return "Amended a commit"
	case verb == "commit":
		return "Committed"
	case verb == "add":
		return "Staged changes"
	case verb == "merge":
		return "Merged " + cmp.Or(operand, "a branch") + " locally"
	case verb == "pull":
		return "Pulled" + prefixed(" from ", operand)
	case verb == "rebase":
		return "Rebased" + prefixed(" onto ", operand)
	case (verb == "branch" || verb == "tag") && operand != "" && operand[0] != '-':
		return "Created the " + verb + " " + operand
	}
	with := prefixed(" with ", short(e.Target))
	if slices.Contains(e.Risk, events.RiskRewrite) {
		return "Rewrote git history" + with
	} else if e.Type == events.ModifyGitIndex {
		return "Changed git's index" + with
	}
	return "Changed git history" + with
}

// pushed describes a push, or returns "". Its target is such as "git push --force origin main", or for a runtime that
// reports its own effects "origin/main".
func pushed(e *events.Effect) string {
	arguments, isPush := strings.CutPrefix(e.Target, "git push")
	forced := slices.Contains(e.Risk, events.RiskForce)
	if !isPush && (!forced && e.Branch == "" || strings.Contains(e.Target, " ")) {
		return ""
	}
	words := strings.Fields(arguments)
	deletes := slices.Contains(words, "--delete") || slices.Contains(words, "-d")
	to := e.Branch
	if operands := slices.DeleteFunc(words, func(word string) bool { return word[0] == '-' }); !isPush {
		to = cmp.Or(to, e.Target)
	} else if len(operands) > 1 { // the remote, and then refspecs
		last := operands[len(operands)-1]
		to = cmp.Or(to, strings.TrimPrefix(last[strings.LastIndexByte(last, ':')+1:], "+"))
		deletes = deletes || slices.Contains(operands, ":"+to) || slices.Contains(operands, ":refs/heads/"+to)
	}
	verb := "Pushed"
	if forced {
		verb = "Force-pushed"
	}
	switch tag, isTag := strings.CutPrefix(to, "refs/tags/"); {
	case deletes && isTag:
		return "Deleted the remote tag " + short(tag)
	case deletes:
		return "Deleted the remote branch" + prefixed(" ", short(strings.TrimPrefix(to, "refs/heads/")))
	case isTag:
		return verb + " the tag " + short(tag)
	case to == "" && (strings.Contains(arguments, "--all") || strings.Contains(arguments, "--mirror")):
		return verb + " all branches"
	case to == "" && strings.Contains(arguments, "--tags"):
		return verb + " all tags"
	case to == "" && isPush || to == "HEAD":
		return verb + " the current branch"
	case to == "":
		return verb + " to a branch that is not known"
	}
	return verb + " to " + short(strings.TrimPrefix(to, "refs/heads/"))
}

// What the command-line tools of git hosts, and their APIs, call things and do to them.
var (
	forgeNouns = map[string]string{
		"pr": "pull request", "pulls": "pull request", "mr": "merge request", "merge_requests": "merge request", "issue": "issue", "issues": "issue",
		"release": "release", "repo": "repository", "label": "label", "gist": "gist", "secret": "secret", "variable": "variable",
		"run": "workflow run", "workflow": "workflow",
	}
	forgeVerbs = map[string]string{
		"create": "Created", "close": "Closed", "reopen": "Reopened", "edit": "Edited", "update": "Edited", "merge": "Merged", "delete": "Deleted",
		"comment": "Commented on", "note": "Commented on", "review": "Reviewed", "approve": "Approved", "rerun": "Reran", "cancel": "Cancelled",
		"run": "Started", "set": "Set", "fork": "Forked", "archive": "Archived", "rename": "Renamed",
	}
)

// forge describes a call to a git host, or returns "". Its target is such as "gh pr merge 44" or "gh PATCH repos/o/r/pulls/44".
func forge(e *events.Effect) string {
	words := append(strings.Fields(e.Target), "", "", "", "")
	if words[0] != "gh" && words[0] != "glab" {
		return ""
	} else if strings.Contains(words[2], "/") && words[1] == strings.ToUpper(words[1]) {
		return forgeAPI(e, words[1], words[2])
	}
	noun, verb, name := forgeNouns[words[1]], forgeVerbs[words[2]], short(words[3])
	if verb == "Created" && (noun == "issue" || strings.HasSuffix(noun, "request")) {
		return "Opened " + article(noun) + prefixed(" from ", short(e.Branch))
	}
	switch {
	case noun == "" || verb == "":
		return ""
	case name == "" || name[0] == '-':
		return verb + " " + article(noun)
	case '0' <= name[0] && name[0] <= '9':
		return verb + " " + noun + " " + name
	}
	return verb + " the " + noun + " " + name
}

func forgeAPI(e *events.Effect, method, path string) string {
	what, parts := short(path), strings.Split(path, "/")
	for i := 1; i < len(parts); i++ {
		if _, err := strconv.Atoi(parts[i]); err == nil && forgeNouns[parts[i-1]] != "" {
			what = forgeNouns[parts[i-1]] + " " + parts[i]
		} else if parts[i] == "protection" {
			what = "the protection of the branch " + short(parts[i-1])
		}
	}
	switch {
	case slices.Contains(e.Risk, events.RiskMerge):
		return "Merged " + what
	case e.Type == events.SendMessage:
		return "Commented on " + what
	case method == "DELETE" && !strings.Contains(what, "request") && !strings.HasPrefix(what, "issue"):
		return "Deleted " + what
	}
	return "Changed " + what
}
