package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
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
		return noSuchCommand(cmd, given) // whose flags these are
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

// refuseRepeatedFiles makes it an error to repeat a flag that takes one file. The last would win otherwise, and a
// policy or a saved head would be left out without a word.
func refuseRepeatedFiles(cmd *cobra.Command) {
	for _, name := range []string{"file", "rules", "declare", "baseline", "head", "key"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Value.Type() == "string" {
			flag.Value = &givenOnce{Value: flag.Value}
		}
	}
}

type givenOnce struct {
	pflag.Value
	given bool
}

func (v *givenOnce) Set(value string) error {
	if v.given && value != v.String() {
		return errors.New("it takes one file, and was given " + v.String() + " already")
	}
	v.given = true
	return v.Value.Set(value)
}
