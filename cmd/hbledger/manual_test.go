package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/syntax"

	lt "github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// example is a shell statement of a page that calls hbledger.
type example struct {
	line int
	text string
	// shown is the output that a console block gives.
	shown string
	// inline is set for a mention within a sentence.
	inline bool
}

var (
	fence       = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	codeSpan    = regexp.MustCompile("`([^`]+)`")
	calling     = regexp.MustCompile(`(^|[\s(|;&])hbledger +[-\w]`)
	callingLine = regexp.MustCompile(`(?m)^\s*(\$ |(- )?run: )?hbledger +[-\w]`)
	// formatLabel matches texts such as "hbledger evidence v1", which begin files and hashed values.
	formatLabel = regexp.MustCompile(`^hbledger \w+ v\d`)
	placeholder = regexp.MustCompile(`(^| )[A-Z]{1,12}(…| |/|$)|…`)
)

func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../../docs/*.md")
	lt.Must(t, err)
	return append(pages, "../../README.md")
}

// TestManual runs each page's commands in order, as one reader would. See testdata/manual/common.sh.
func TestManual(t *testing.T) {
	for _, page := range manualPages(t) {
		name := strings.TrimSuffix(filepath.Base(page), ".md")
		examples, err := examplesOf(string(readFile(t, page)))
		if err != nil {
			t.Errorf("%s:%v", page, err)
		}
		for _, e := range examples {
			if e.inline {
				if err := checkMention(e.text); err != nil {
					t.Errorf("%s:%d: %s: %v", page, e.line, e.text, err)
				}
			}
		}
		if examples = slices.DeleteFunc(examples, example.onlyNames); len(examples) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReader(t, name)
			for _, e := range examples {
				if !e.inline || !placeholder.MatchString(r.replaced(e.text)) {
					r.try(fmt.Sprintf("%s:%d", page, e.line), e)
				}
			}
		})
	}
}

func TestEverySetUpHasItsPage(t *testing.T) {
	scripts, err := filepath.Glob("testdata/manual/*.sh")
	lt.Must(t, err)
	for _, script := range scripts {
		name := strings.TrimSuffix(filepath.Base(script), ".sh")
		if name != "common" && !slices.ContainsFunc(manualPages(t), func(page string) bool { return filepath.Base(page) == name+".md" }) {
			t.Errorf("%s has no page", script)
		}
	}
}

func TestNoCommandOfAPageIsOverlooked(t *testing.T) {
	examples, err := examplesOf("Run `hbledger show\nRUN`.\n```sh\ngo test\nA=$(hbledger head \\\n -o json)\n```\n```console\n$ hbledger runs\nnone\n```\n")
	want := []example{{1, "hbledger show RUN", "", true}, {5, "A=$(hbledger head \\\n -o json)", "", false}, {9, "hbledger runs", "none\n", false}}
	if err != nil || !slices.Equal(examples, want) {
		t.Errorf("got %+v, %v", examples, err)
	}
	if _, err := examplesOf("```text\nhbledger runs\n```\n"); err == nil {
		t.Error("a command in a block that is not run was let through")
	}
	for _, mention := range []string{"hbledger rnus", "hbledger runs --nope", "hbledger key shwo", "hbledger head FILE", "hbledger runs --limit"} {
		if checkMention(mention) == nil {
			t.Errorf("%s was let through", mention)
		}
	}
}

func examplesOf(page string) (examples []example, err error) {
	lineAt := func(offset int) int { return 1 + strings.Count(page[:offset], "\n") }
	prose := []byte(page)
	for _, at := range fence.FindAllStringSubmatchIndex(page, -1) {
		language, block, line := page[at[2]:at[3]], page[at[4]:at[5]], lineAt(at[4])
		clear(prose[at[0]:at[1]])
		switch language {
		case "sh":
			file, err := syntax.NewParser().Parse(strings.NewReader(block), "")
			if err != nil {
				return nil, fmt.Errorf("%d: %w", line, err)
			}
			for _, statement := range file.Stmts {
				examples = append(examples, example{line: line + int(statement.Pos().Line()) - 1, text: block[statement.Pos().Offset():statement.End().Offset()]})
			}
		case "console":
			for _, exchange := range strings.Split("\n"+strings.TrimSuffix(block, "\n"), "\n$ ")[1:] {
				text, shown, _ := strings.Cut(exchange+"\n", "\n")
				examples = append(examples, example{line: line, text: text, shown: shown})
				line += 1 + strings.Count(exchange, "\n")
			}
		default:
			if callingLine.MatchString(block) {
				return nil, fmt.Errorf("%d: no test runs this block's command; put it in an sh or console block", line)
			}
		}
	}
	for _, at := range codeSpan.FindAllSubmatchIndex(prose, -1) {
		if text := strings.Join(strings.Fields(page[at[2]:at[3]]), " "); !formatLabel.MatchString(text) {
			examples = append(examples, example{line: lineAt(at[0]), text: text, inline: true})
		}
	}
	slices.SortStableFunc(examples, func(a, b example) int { return a.line - b.line })
	return slices.DeleteFunc(examples, func(e example) bool {
		return !calling.MatchString(e.text) || strings.HasPrefix(e.text, "go ")
	}), nil
}

// commandTree returns all commands and flags, with those that cobra adds.
func commandTree() *cobra.Command {
	root := (&app{stdout: io.Discard, stderr: io.Discard}).rootCommand()
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	root.InitDefaultVersionFlag()
	return root
}

// wordsOf returns the arguments of the first hbledger in a mention.
func wordsOf(mention string) []string {
	_, rest, _ := strings.Cut(mention, "hbledger ")
	words := strings.Fields(rest)
	if end := slices.IndexFunc(words, func(word string) bool { return strings.ContainsAny(word[:1], `|<>;&\`) }); end >= 0 {
		return words[:end]
	}
	return words
}

// onlyNames reports whether a mention just names a command, as in "`hbledger decide` refuses that".
func (e example) onlyNames() bool {
	_, rest, _ := commandTree().Find(wordsOf(e.text))
	return e.inline && len(rest) == 0
}

// checkMention holds a mention against the real commands, flags and numbers of arguments.
func checkMention(mention string) error {
	words := wordsOf(mention)
	if len(words) > 0 && words[0] == "COMMAND" {
		words = words[1:]
	}
	cmd, rest, err := commandTree().Find(words)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InheritedFlags() // which joins them to its own
	if err := cmd.Flags().ParseAll(rest, func(*pflag.Flag, string) error { return nil }); err != nil {
		return err
	}
	switch args := cmd.Flags().Args(); {
	case len(args) == 0:
		return nil
	case cmd.HasSubCommands() && cmd.Args == nil:
		return fmt.Errorf("%s has no command %q", cmd.CommandPath(), args[0])
	default:
		return cmd.ValidateArgs(args)
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for _, page := range manualPages(t) {
		for _, found := range link.FindAllStringSubmatch(string(readFile(t, page)), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if found[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(readFile(t, target)), -1), func(h []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == found[2]
			}) {
				t.Errorf("%s: %s has no heading #%s", page, target, found[2])
			}
		}
	}
}
