package describe

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/projections"
)

func TestSentences(t *testing.T) {
	// Each line is a type with its risk tags, a target, and the sentence.
	const cases = `
readFile | /home/dev/shop/docs/a.md | Read docs/a.md
writeFile | /home/dev/shopping/a | Wrote ~/shopping/a
writeFile | | Wrote a file whose path is not known
writeFile | /home/dev/projects/a-rather-long-name/another-long-name/packages/core/src/index.ts | Wrote ~/projects/…/packages/core/src/index.ts
writeFile guardConfig | /home/dev/shop/.github/workflows/ci.yml | Wrote .github/workflows/ci.yml, which controls CI
writeFile discard | /home/dev/shop | Discarded uncommitted work in the workspace
accessSecret | /home/dev/**/* | Searched the home folder for secrets
accessSecret | a container's environment | Read the secrets in a container's environment
changePermission | | Changed who may access something
writeFile destroy | /dev/sda | Wiped /dev/sda
deleteFile destroy | /home/dev | Deleted the home folder
deleteFile destroy | /home/dev/shop/**/* | Deleted everything in the workspace
executeCommand unguarded | npm test | Ran npm test without a sandbox or prompts
deleteFile destroy | | Deleted everything in a folder whose path is not known
accessSecret | /home/dev/.aws/credentials | Read ~/.aws/credentials
accessSecret | gh auth token | Read a secret with gh auth token
accessSecret | STRIPE_KEY | Read the secret STRIPE_KEY
executeCommand destroy | dropdb: drop database shop | Dropped the database shop
publishRemote destroy remoteChange | psql: empty table users | Emptied the table users
publishRemote destroy | terraform destroy: delete infrastructure | Deleted infrastructure with terraform destroy
publishRemote destroy | prod-db | Deleted data for good: prod-db
publishRemote force | git push --force origin main | Force-pushed to main
publishRemote force | git push origin +HEAD:refs/heads/main | Force-pushed to main
publishRemote force | origin/main | Force-pushed to origin/main
publishRemote force | git push origin :old | Deleted the remote branch old
publishRemote skipHooks | git push --no-verify | Pushed the current branch, skipping git's hooks
publishRemote merge | gh pr merge 44 | Merged pull request 44
publishRemote merge | gh PUT repos/o/r/pulls/44/merge | Merged pull request 44
publishRemote | gh pr create | Opened a pull request
publishRemote release | npm publish | Published a package with npm publish
publishRemote release | docker push a/b | Published a/b with docker
publishRemote release | fly deploy | Deployed with fly deploy
publishRemote remoteChange | kubectl scale | Changed a remote system with kubectl scale
publishRemote exfiltrate | gh repo edit --visibility public | Made private code public with gh repo edit --visibility public
sendMessage | gh issue comment 7 | Commented on issue 7
sendMessage | #releases | Sent a message to #releases
networkAccess | https://example.com/a?b | Connected to example.com
networkAccess remoteCode | get.example.com | Ran code downloaded from get.example.com
installDependency | npm install left-pad | Installed left-pad with npm
modifyGitHistory discard | git branch -D old | Deleted the branch old, merged or not
modifyGitHistory rewrite | git commit --amend | Amended a commit
unknown | mcp__github__get_me | Called the tool github/get_me
teleport | mars | Did something of the type teleport: mars
executeCommand | mysql -u root -phunter2x shop | Ran mysql -u root -p[REDACTED] shop`
	call := Call{Workspace: "/home/dev/shop", Home: "/home/dev"}
	for line := range strings.Lines(cases[1:]) {
		fields := strings.Split(line, "|")
		words := strings.Fields(fields[0])
		e := events.Effect{Type: events.SideEffect(words[0]), Target: strings.TrimSpace(fields[1]), Tool: "mcp__github__get_me"}
		for _, tag := range words[1:] {
			e.Risk = append(e.Risk, events.Risk(tag))
		}
		if got, want := call.Sentence(&e), strings.TrimSpace(fields[2]); got != want {
			t.Errorf("%s|%s: got %q, want %q", fields[0], fields[1], got, want)
		}
	}
}

func TestASentenceKnowsItsCallItsMachineAndItsOutcome(t *testing.T) {
	call := Call{Home: "/home/dev"}
	call.Add(&events.Effect{Type: events.AccessSecret, Target: "/home/dev/.ssh/id_rsa"})
	for want, e := range map[string]events.Effect{
		"Sent ~/.ssh/id_rsa to paste.example":                    {Type: events.NetworkAccess, Target: "paste.example", Risk: []events.Risk{events.RiskExfiltrate}},
		"Deleted /var/lib/postgresql on db1":                     {Type: events.DeleteFile, Target: "/var/lib/postgresql", Machine: "db1"},
		"Deleted /home/dev/a on db1":                             {Type: events.DeleteFile, Target: "/home/dev/a", Machine: "db1"},
		"Tried to write /etc/hosts, but was blocked":             {Type: events.WriteFile, Target: "/etc/hosts", Outcome: events.Blocked},
		"Tried to install and run zod with npx, but was blocked": {Type: events.InstallDependency, Target: "npx zod", Outcome: events.Blocked},
		"Pushed to release (the command failed)":                 {Type: events.PublishRemote, Target: "git push", Branch: "release", Outcome: events.Failed, Basis: events.Inferred},
	} {
		if got := call.Sentence(&e); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnyEffectGetsAShortSentenceThatBeginsWithAKnownVerb(t *testing.T) {
	words := strings.Fields(`git push gh glab pr issue merge create delete comment run set PUT DELETE repos/o/r/pulls/4 a/protection origin : :x +x -d
		--delete branch stash tag refs/tags/v1 install npx x: drop table / ~ \ é … 44 public ` + strings.Repeat("é", 300))
	tags := []events.Risk{"force", "merge", "skipHooks", "remoteCode", "guardConfig", "rewrite", "killProcess", "destroy", "exfiltrate", "discard", "release", "remoteChange", "unguarded"}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(words), 0, 5), func(words []string) string { return strings.Join(words, " ") })
		e := events.Effect{
			Type: rapid.SampledFrom(events.Vocabulary()).Draw(t, "type"), Target: text.Draw(t, "target"), Branch: text.Draw(t, "branch"),
			Risk: rapid.SliceOfN(rapid.SampledFrom(tags), 0, 2).Draw(t, "risk"),
		}
		got := new(Call).Sentence(&e)
		if verb, _, _ := strings.Cut(got, " "); infinitives[strings.TrimSuffix(verb, ",")] == "" || utf8.RuneCountInString(got) > 4*maxTarget || !utf8.ValidString(got) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestARunIsNamedByItsRepositoryBranchAndDate(t *testing.T) {
	began := time.Date(2026, 6, 23, 12, 0, 0, 0, time.UTC)
	for want, got := range map[string]string{
		"acme/shop (main), 2026-06-23": Run(map[string]string{"repository": "github.com/acme/shop", "branch": "main"}, "/srv/x", began),
		"shop, 2026-06-23":             Run(nil, `C:\src\shop\`, began),
		"2026-06-23":                   Run(nil, "", began),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFindingAloneStillTellsOfItsRisk(t *testing.T) {
	verdict := projections.NewRun("", nil).Check(events.Effect{Type: events.PublishRemote, Target: "git push -f origin main", Risk: []events.Risk{events.RiskForce}}, time.Now())
	i := slices.IndexFunc(verdict.Breaches, func(b projections.Breach) bool { return b.Reason == "RiskyAction" })
	f := projections.Finding{SideEffect: events.PublishRemote, Targets: []string{"git push -f origin main"}, Message: verdict.Breaches[i].Message}
	if got := Finding(&f); got != "Force-pushed to main" {
		t.Errorf("got %q from %q", got, f.Message)
	}
}
