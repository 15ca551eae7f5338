package main

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// allCommands returns hbledger's own commands, without those that cobra adds.
func allCommands() (all []*cobra.Command) {
	all = []*cobra.Command{(&app{stdout: io.Discard, stderr: io.Discard}).rootCommand()}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return all
}

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	for _, cmd := range allCommands() {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("`%s` has the examples %q", cmd.CommandPath(), cmd.Example)
		}
	}
}

func TestTheTablesOfWordsNameRealCommandsAndFlags(t *testing.T) {
	var real []string
	for _, cmd := range allCommands() {
		real = append(real, commandName(cmd))
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { real = append(real, "--"+flag.Name, commandName(cmd)+" --"+flag.Name) })
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(flagWords)), slices.Collect(maps.Keys(argumentWords)), slices.Collect(maps.Keys(otherNames))) {
		if !slices.Contains(real, key) {
			t.Errorf("there is no %q", key)
		}
	}
}
