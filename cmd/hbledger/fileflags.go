package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// refuseRepeatedFiles makes it an error to repeat a flag that takes one file. The last would win otherwise, and a
// policy or a saved head would be left out without a word.
func refuseRepeatedFiles(cmd *cobra.Command) {
	for _, name := range []string{"file", "rules", "declare", "baseline", "head", "key"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Value.Type() == "string" {
			flag.Value = &givenOnce{flagValue: flag.Value}
		}
	}
	for _, member := range cmd.Commands() {
		refuseRepeatedFiles(member)
	}
}

type flagValue interface {
	String() string
	Set(string) error
	Type() string
}

type givenOnce struct {
	flagValue
	given bool
}

func (v *givenOnce) Set(value string) error {
	if v.given && value != v.String() {
		return errors.New("it takes one file, and was given " + v.String() + " already")
	}
	v.given = true
	return v.flagValue.Set(value)
}
