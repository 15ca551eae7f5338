package draft

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/projections"
)

// SkillFiles returns the paths that are skills. A skill's folder stands for its SKILL.md.
func SkillFiles(paths []string) (files []string) {
	for _, path := range paths {
		inside := filepath.Join(path, "SKILL.md")
		if _, err := os.Stat(inside); err == nil {
			files = append(files, inside)
		} else if strings.EqualFold(filepath.Ext(path), ".md") {
			files = append(files, path)
		}
	}
	return files
}

// FromSkills drafts from each file, and also returns the drafts as YAML documents.
func FromSkills(paths []string) (skills []*Skill, yaml string, err error) {
	var documents []string
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, "", err
		}
		skill, err := ReadSkill(file, path)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, "", fmt.Errorf("%s: %w", path, err)
		}
		skills, documents = append(skills, skill), append(documents, skill.YAML())
	}
	return skills, strings.Join(documents, "---\n"), nil
}

// FromRuns drafts from the runs with these full names, or with no names from those that the query selects.
func FromRuns(ctx context.Context, c *client.Client, names []string, query url.Values, progress func(format string, args ...any)) (*Runs, error) {
	if len(names) == 0 {
		query.Set("view", apiv1.ViewSummary)
		for run, err := range client.Items[projections.Summary](ctx, c, client.Path(query, "runs"), nil, nil) {
			if err != nil {
				return nil, err
			}
			names = append(names, run.Name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("there is no run to draft from; see `hbledger runs`")
	}
	drafted := new(Runs)
	for i, name := range names {
		progress("Reading run %d of %d", i+1, len(names))
		run, err := c.Run(ctx, name)
		if err != nil {
			return nil, err
		}
		drafted.Begin(run.Spec.Workspace, run.Spec.Home)
		for moment, err := range client.Items[apiv1.Moment](ctx, c, client.Path(nil, "runs", name, "replay"), nil, nil) {
			if err != nil {
				return nil, err
			} else if moment.Effect != nil {
				drafted.Add(moment.Effect.Effect)
			}
		}
	}
	return drafted, nil
}
