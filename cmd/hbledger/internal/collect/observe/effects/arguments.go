package effects

import (
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/observe/tracer"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/redact"
	"github.com/huoban-ledger/hbledger/events/shell"
)

// What a program's arguments say, before anything is recorded.

// Command returns a program's arguments as a person would have typed them: a script in place of its interpreter.
func Command(program tracer.Program) []string {
	name, args := PlainName(program.Args[0]), program.Args[1:]
	if !listed(shells, name) && !listed(interpreters, name) {
		return program.Args
	}
	for len(args) > 0 && strings.HasPrefix(args[0], "--") && !listed("--eval --print", args[0]) {
		args = args[1:]
	}
	if len(args) > 1 && args[0] == "-m" && name == "python" {
		return args[1:]
	} else if len(args) == 0 || !path.IsAbs(args[0]) {
		return program.Args
	}
	return args
}

// PlainName returns npm for /usr/lib/npm/bin/npm-cli.js, and python for python3.12.
func PlainName(command string) string {
	name := strings.TrimPrefix(path.Base(command), "-") // a login shell's
	for _, ending := range []string{".exe", ".js", ".cjs", ".mjs", ".py", "-cli"} {
		name = strings.TrimSuffix(name, ending)
	}
	if stem := strings.TrimRight(name, "0123456789."); listed("python pypy pip ruby perl php gpg", stem) {
		return stem
	}
	return name
}

// Script returns the text that a shell was given with -c.
func Script(args []string) (script string, found bool) {
	if listed(shells, PlainName(args[0])) {
		for i, arg := range args[1:] {
			if strings.HasPrefix(arg, "-") {
				found = found || !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
			} else if found || !listed("-o -O", args[i]) {
				return arg, found
			}
		}
	}
	return "", false
}

// Subcommands returns a command's program and its first two words, after any of git's own options.
func Subcommands(command []string) string {
	name, words := PlainName(command[0]), command[1:]
	if name == "git" {
		words, _ = gitSubcommand(command, "")
	}
	return strings.Join(append([]string{name}, words[:min(len(words), 2)]...), " ")
}

// IsLoginShell reports whether a program is a shell that reads the user's profile.
func IsLoginShell(args []string) bool {
	return listed(shells, PlainName(args[0])) && (strings.HasPrefix(args[0], "-") || slices.ContainsFunc(args[1:], func(arg string) bool {
		return listed("-l -lc -ilc -lic -il -li --login", arg)
	}))
}

// gitSubcommand returns a git command from its subcommand on, and the folder that it works in.
func gitSubcommand(command []string, dir string) (subcommand []string, workDir string) {
	if name := path.Base(command[0]); name != "git" {
		return []string{strings.TrimPrefix(name, "git-")}, dir
	}
	for args := command[1:]; len(args) > 0; args = args[1:] {
		if !strings.HasPrefix(args[0], "-") || args[0] == "--version" {
			return args, dir
		} else if len(args) > 1 && listed("-C -c --git-dir --work-tree", args[0]) {
			if args[0] == "-C" && path.IsAbs(args[1]) {
				dir = args[1]
			} else if args[0] == "-C" {
				dir = path.Join(dir, args[1])
			}
			args = args[1:]
		}
	}
	return nil, dir
}

func hasInlineCode(args []string) bool {
	_, isScript := Script(args)
	return isScript || listed(interpreters, PlainName(args[0])) && slices.ContainsFunc(args[1:min(len(args), 4)], func(arg string) bool {
		return listed("-c -e -p -r --eval --print", arg)
	})
}

// MaskVariables masks the values of secret variables in the effects of a command. A shell has put them in place of $TOKEN
// and the like, where nothing else may show that they are secrets.
func MaskVariables(found []events.Effect, command, env []string) {
	const shortest = 8 // a shorter value, such as "test", is likely to stand there by chance
	var pairs []string
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if len(value) < shortest || !slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, value) }) {
			continue
		}
		if masked := redact.Value(name, value); masked != value {
			pairs = append(pairs, value, masked)
		}
	}
	if pairs == nil {
		return
	}
	mask := strings.NewReplacer(pairs...).Replace
	for i := range found {
		found[i].Target = mask(found[i].Target)
	}
	if _, isScript := Script(command); !isScript { // quoting may have changed how the value is written
		words := slices.Clone(command)
		for i := range words {
			words[i] = mask(words[i])
		}
		found[0].Target = shell.ClassifyArgs(words, shell.Context{})[0].Target
	}
}
