package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/settings"
)

// settingsFlags choose the files to change.
type settingsFlags struct {
	project, dryRun bool
	file            string
}

func (f *settingsFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.project, "project", false, "change the settings of the project in the working directory, not the user's")
	cmd.Flags().StringVar(&f.file, "settings", "", "change this `file`, of the one agent that is named")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the change, and do not make it")
	cmd.MarkFlagsMutuallyExclusive("project", "settings")
}

// named returns the agents that the user named, or all of them.
func (f *settingsFlags) named(args []string) (named []agent, err error) {
	names := slices.Clone(args)
	for _, g := range agents {
		before := len(names)
		if names = slices.DeleteFunc(names, func(name string) bool { return name == g.name || name == g.program }); len(names) < before {
			named = append(named, g)
		}
	}
	switch {
	case len(names) > 0:
		return nil, fmt.Errorf("there are no hooks for %q; choose claude-code or codex", names[0])
	case f.file != "" && len(named) != 1:
		return nil, errors.New("--settings needs the name of one agent: claude-code or codex")
	}
	return named, nil
}

func (f *settingsFlags) path(g agent) (string, error) {
	switch {
	case f.file != "":
		return filepath.Abs(f.file)
	case f.project:
		return filepath.Abs(filepath.Join(g.folder, g.projectFile))
	}
	folder, err := g.userFolder()
	return filepath.Join(folder, g.userFile), err
}

func (a *app) hookInstallCommand() *cobra.Command {
	var where settingsFlags
	var flags hookFlags
	cmd := &cobra.Command{
		Use: "install [claude-code] [codex]", Args: arguments(0, len(agents)),
		Short: "Add the hooks to an agent's settings",
		Long: `Adds hooks to the settings of the named agents, or of those on this machine, and shows the change.
All other settings stay as they are. Running it again replaces the hooks that it added before.`,
		Example: `  hbledger hook install
  hbledger hook install claude-code --enforce --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := where.named(args)
			if err != nil {
				return err
			}
			if chosen == nil {
				if chosen = slices.DeleteFunc(slices.Clone(agents), agent.absent); len(chosen) == 0 {
					return errors.New("found neither Claude Code nor Codex; name one, as in `hbledger hook install claude-code`")
				}
			}
			program, options, err := a.hookCommandLine(flags.declare)
			if err != nil {
				return err
			}
			changes, err := where.plan(chosen, func(g agent) []settings.Hook {
				return g.hooks(program+" hook --runtime "+g.name+options, flags.enforce)
			})
			if err == nil && !where.dryRun {
				// The ledger must answer before an agent depends on it.
				err = a.connect(cmd.Context(), creates, func(s session) error { return checkRuntime(cmd.Context(), s) })
			}
			if err != nil {
				return err
			}
			if a.serverURL() != "" {
				a.status.Note("The token is not written to the settings: start the agent with HBLEDGER_TOKEN set.")
			}
			return a.changeSettings(changes, where.dryRun)
		},
	}
	where.register(cmd)
	flags.register(cmd)
	return cmd
}

func (a *app) hookUninstallCommand() *cobra.Command {
	var where settingsFlags
	cmd := &cobra.Command{
		Use: "uninstall [claude-code] [codex]", Args: arguments(0, len(agents)),
		Short: "Take the hooks out of an agent's settings",
		Example: `  hbledger hook uninstall
  hbledger hook uninstall codex --project`,
		RunE: func(_ *cobra.Command, args []string) error {
			chosen, err := where.named(args)
			if err != nil {
				return err
			} else if chosen == nil {
				chosen = agents
			}
			changes, err := where.plan(chosen, func(agent) []settings.Hook { return nil })
			if err != nil {
				return err
			}
			return a.changeSettings(changes, where.dryRun)
		},
	}
	where.register(cmd)
	return cmd
}

// hookCommandLine returns this binary and its options, quoted. Paths are absolute: the agent has its own PATH and folder.
func (a *app) hookCommandLine(declare string) (program, options string, err error) {
	words := []string{thisBinary(), "--server", a.serverURL()}
	if a.serverURL() == "" {
		dir, dirErr := a.dir()
		words[1] = "--data"
		words[2], err = filepath.Abs(string(dir))
		err = cmp.Or(dirErr, err)
	}
	if declare != "" {
		_, readErr := readDeclaration(declare)
		path, pathErr := filepath.Abs(declare)
		words, err = append(words, "--declare", path), cmp.Or(err, readErr, pathErr)
	}
	if strings.Contains(filepath.ToSlash(words[0]), "/go-build") && !strings.HasSuffix(words[0], ".test") {
		err = errors.New("`go run` removes this binary, so hooks could not call it; use `go install ./cmd/hbledger` first")
	}
	for i := 0; i < len(words) && err == nil; i++ {
		if runtime.GOOS == "windows" { // for Git Bash and cmd alike
			if words[i] = filepath.ToSlash(words[i]); strings.ContainsAny(words[i], " &()'") {
				words[i] = `"` + words[i] + `"`
			}
		} else {
			words[i], err = syntax.Quote(words[i], syntax.LangPOSIX)
		}
	}
	return words[0], " " + strings.Join(words[1:], " "), err
}

// thisBinary prefers the name that the binary was called by, because a package manager's link outlasts an upgrade.
func thisBinary() string {
	if path, err := exec.LookPath(os.Args[0]); err == nil {
		if path, err = filepath.Abs(path); err == nil {
			return path
		}
	}
	path, _ := os.Executable()
	return cmp.Or(path, "hbledger")
}
