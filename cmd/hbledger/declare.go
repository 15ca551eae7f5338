package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/draft"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/projections"
)

// readDeclaration returns nil for no path.
func readDeclaration(path string) (*events.RunStarted, error) {
	if path == "" {
		return nil, nil
	}
	if strings.EqualFold(filepath.Ext(path), ".md") {
		return nil, fmt.Errorf("%s is no declaration; `hbledger declare %[1]s` drafts one from it", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--declare: %w", err)
	}
	defer file.Close()
	declaration, err := huoban.ReadDeclaration(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return declaration, nil
}

func (a *app) declareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "declare [RUN... | FILE... | SKILL.md...]", GroupID: groupRecord,
		Short: "Draft a declaration from past runs or from a SKILL.md",
		Long: `Prints a declaration for you to review and to give to --declare.
From runs in the ledger, or in files, it covers what they did and little more. With no argument it takes the runs that the flags select.
From a SKILL.md it is an untrusted Adapter that declares what the skill's allowed-tools can do.`,
		Example: `  hbledger declare ~/.claude/projects/-home-ada-app > declared.yaml
  hbledger declare --label runtime=codex --since 30d
  hbledger declare skills/deploy/SKILL.md`,
	}
	filter := newFilter(cmd, "runtime", "since", "until")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if len(args) > 0 && filter.given() && (skillFiles(args) != nil || !slices.ContainsFunc(args, looksLikeFile)) {
			return usageError(cmd, errors.New("name runs or skills, or select runs with flags, but not both"))
		}
		if skills := skillFiles(args); len(skills) == len(args) && len(args) > 0 {
			return a.declareSkills(skills)
		} else if len(skills) > 0 {
			return errors.New("give skills or runs, not both")
		}
		if !slices.ContainsFunc(args, looksLikeFile) {
			return a.connect(ctx, reads, func(s session) error { return a.declareRuns(ctx, s, args, filter.query(false)) })
		}
		in, err := a.openInput(args, "")
		if err != nil {
			return err
		}
		return a.temporary(ctx, func(s session) error {
			if err := a.ingest(ctx, s.lend, in, new(ingested)); err != nil {
				return err
			}
			return a.declareRuns(ctx, s, nil, filter.query(false))
		})
	}
	return cmd
}

func looksLikeFile(arg string) bool {
	_, err := os.Stat(arg)
	return err == nil || arg == "-" || slices.Contains([]string{".jsonl", ".json", ".yaml", ".yml"}, filepath.Ext(arg))
}

// skillFiles returns the arguments that are skills. A skill's folder stands for its SKILL.md.
func skillFiles(args []string) (paths []string) {
	for _, arg := range args {
		if inside := filepath.Join(arg, "SKILL.md"); looksLikeFile(inside) {
			paths = append(paths, inside)
		} else if strings.EqualFold(filepath.Ext(arg), ".md") {
			paths = append(paths, arg)
		}
	}
	return paths
}

func (a *app) declareSkills(paths []string) error {
	var skills []*draft.Skill
	var documents []string
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		skill, err := draft.ReadSkill(file, path)
		if err = errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		skills, documents = append(skills, skill), append(documents, skill.YAML())
	}
	if len(skills) == 1 {
		return a.printDraft(skills[0], documents[0])
	}
	return a.printDraft(skills, strings.Join(documents, "---\n"))
}

func (a *app) printDraft(draft any, yaml string) error {
	return a.print(draft, func() {
		for line := range strings.Lines(yaml) {
			a.out.Line("%s", strings.TrimSuffix(line, "\n"))
		}
	})
}

// declareRuns drafts from the named runs, or with no names from those that the query selects.
func (a *app) declareRuns(ctx context.Context, s session, names []string, query url.Values) (err error) {
	for i := range names {
		if names[i], err = s.resolve(ctx, names[i]); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		query.Set("view", apiv1.ViewSummary)
		for run, err := range client.Items[projections.Summary](ctx, s.Client, client.Path(query, "runs"), nil, nil) {
			if err != nil {
				return err
			}
			names = append(names, run.Name)
		}
	}
	if len(names) == 0 {
		return errors.New("there is no run to draft from; see `hbledger runs`")
	}
	var drafted draft.Runs
	for i, name := range names {
		a.status.Progress("Reading run %d of %d", i+1, len(names))
		var run projections.Document
		if err := s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewRun}}, "runs", name), &run); err != nil {
			return err
		}
		drafted.Begin(run.Spec.Workspace, run.Spec.Home)
		for moment, err := range client.Items[apiv1.Moment](ctx, s.Client, client.Path(nil, "runs", name, "replay"), nil, nil) {
			if err != nil {
				return err
			} else if moment.Effect != nil {
				drafted.Add(moment.Effect.Effect)
			}
		}
	}
	return a.printDraft(&drafted, drafted.YAML())
}
