package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
	"github.com/huoban-ledger/hbledger/projections"
)

// many is the most arguments of a command that takes any number.
const many = -1

// arguments checks their number, and shows the command's usage if it is wrong.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most != many && len(args) > most {
			return usageError(cmd, fmt.Errorf("usage: %s", cmd.UseLine()))
		}
		return nil
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

// noSuchCommand checks the arguments of a command that holds others, and so takes none.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	given := strings.TrimPrefix(cmd.CommandPath()+" "+args[0], cmd.Root().Name()+" ")
	cmd.SuggestionsMinimumDistance = 2
	var meant []string
	for _, name := range cmd.SuggestionsFor(args[0]) {
		meant = append(meant, "`"+cmd.CommandPath()+" "+name+"`")
	}
	if _, err := os.Stat(args[0]); err == nil && meant == nil && !cmd.HasParent() {
		meant = []string{"`hbledger audit " + args[0] + "`"}
	}
	if meant == nil {
		return usageError(cmd, fmt.Errorf("there is no command %q", given))
	}
	return fmt.Errorf("there is no command %q; did you mean %s?", given, strings.Join(meant, " or "))
}

// flagError rewords what the flag parser refuses.
func flagError(cmd *cobra.Command, err error) error {
	if given := cmd.Flags().Args(); cmd.HasSubCommands() && len(given) > 0 {
		return noSuchCommand(cmd, given) // the flag belongs to a subcommand that does not exist
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		cause := invalid.Unwrap()
		if number, ok := errors.AsType[*strconv.NumError](cause); ok && number.Func == "ParseBool" {
			cause = errors.New("want true, false or no value")
		} else if ok {
			cause = errors.New("want a whole number")
		}
		err = fmt.Errorf("--%s %q: %w", invalid.GetFlag().Name, invalid.GetValue(), cause)
	}
	return usageError(cmd, err)
}

// checkFlags says which flag is missing, or which do not go together.
func checkFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil && !flag.Changed {
			err = fmt.Errorf("--%s is missing; usage: %s", flag.Name, cmd.UseLine())
		}
		for _, group := range flag.Annotations["cobra_annotation_mutually_exclusive"] {
			for other := range strings.FieldsSeq(group) {
				if flag.Changed && other > flag.Name && cmd.Flags().Changed(other) {
					err = fmt.Errorf("give --%s or --%s, not both", flag.Name, other)
				}
			}
		}
	})
	if err != nil {
		return usageError(cmd, err)
	}
	return nil
}

// refuseRepeatedFlags makes it an error to repeat a flag that takes one file or is one filter. The last would win
// otherwise, and a policy, a saved head or the findings of a type would be left out without a word.
func refuseRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		isFile := slices.Contains([]string{"file", "rules", "declare", "baseline", "head", "key"}, flag.Name)
		isFilter := filterHelp[flag.Name] != "" || effectFilterHelp[flag.Name] != "" || flag.Name == "run" || flag.Name == "search"
		if (isFile || isFilter) && flag.Value.Type() == "string" {
			flag.Value = &givenOnce{Value: flag.Value}
		}
	})
}

type givenOnce struct {
	pflag.Value
	given bool
}

func (v *givenOnce) Set(value string) error {
	if v.given && value != v.String() {
		return errors.New("it takes one value, and was given " + v.String() + " already")
	}
	v.given = true
	return v.Value.Set(value)
}

// completeArguments offers a command's words, the ledger's runs where its usage begins with RUN, and files only if it
// takes them.
func (a *app) completeArguments(cmd *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	operands, _, _ := strings.Cut(strings.TrimPrefix(cmd.Use, cmd.Name()), "-")
	switch places := argumentWords[commandName(cmd)]; {
	case len(args) < len(places) && places[len(args)] != nil:
		return places[len(args)], cobra.ShellCompDirectiveNoFileComp
	case strings.Contains(operands, "FILE") || strings.Contains(operands, "BUNDLE"):
		return nil, cobra.ShellCompDirectiveDefault
	case len(args) == 0 && strings.HasPrefix(strings.TrimLeft(operands, " [("), "RUN"):
		return a.runNames(cmd.Context(), start), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// runNames returns the full names, or else the subjects, that begin with start. A person is waiting, so it looks only
// at the worst runs, and gives up soon and silently.
func (a *app) runNames(ctx context.Context, start string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var page apiv1.List[projections.Summary]
	_ = a.quietly().connect(ctx, reads, func(s session) error {
		return s.Get(ctx, client.Path(url.Values{"view": {apiv1.ViewSummary}, "limit": {"1000"}}, "runs"), &page)
	})
	for _, run := range page.Items {
		name := run.Name
		if !strings.HasPrefix(name, start) {
			_, name, _ = strings.Cut(name, "/")
		}
		if strings.HasPrefix(name, start) && isShellWord(name) {
			names = append(names, name)
		}
	}
	return names
}

// isShellWord keeps a sender's text from a shell that would expand it: completion scripts evaluate what they are offered.
func isShellWord(name string) bool {
	return name == report.Inert(name) && !strings.ContainsAny(name, " \t\n\"'`$\\!&|;<>(){}[]*?~#")
}

func completeOutput(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return outputFormats(cmd), cobra.ShellCompDirectiveNoFileComp
}
