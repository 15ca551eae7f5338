package adapter

import (
	"slices"
	"strings"
)

// HasFlag reports whether a command line has one of the flags, and does not set it to false.
func HasFlag(arguments []string, flags ...string) bool {
	for _, word := range arguments {
		if name, value, _ := strings.Cut(word, "="); word == "--" || slices.Contains(flags, name) && value != "false" {
			return word != "--"
		}
	}
	return false
}

// FlagValues returns what a command line gives to a flag. With many, each use takes the words up to the next flag.
func FlagValues(arguments []string, flag string, many bool) (values []string) {
	taking := false
	for _, word := range arguments {
		switch name, value, _ := strings.Cut(word, "="); {
		case word == "--":
			return values
		case strings.HasPrefix(word, "-"):
			if taking = word == flag; name == flag && value != "" {
				values = append(values, value)
			}
		case taking:
			values, taking = append(values, word), many
		}
	}
	return values
}
