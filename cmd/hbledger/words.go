package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/agents"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/collect/install"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/huoban"
	"github.com/huoban-ledger/hbledger/projections"
)

// words are the values that a flag or an argument takes.
type words []string

func asWords[T ~string](values ...T) (w words) {
	for _, value := range values {
		w = append(w, string(value))
	}
	return w
}

// find returns the word that text spells, whatever its case and hyphens, or else text.
func (w words) find(text string) (word string, found bool) {
	bare := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	if i := slices.IndexFunc(w, func(word string) bool { return strings.EqualFold(bare(word), bare(text)) }); i >= 0 {
		return w[i], true
	}
	return text, false
}

func (w words) String() string { return strings.Join(w[:len(w)-1], ", ") + " or " + w[len(w)-1] }

var (
	severityWords = asWords(projections.Severities()...)
	alertWords    = asWords(apiv1.AlertFilterTypes()...)
	agentWords    = words(agents.Names())
	starterWords  = words{"coding", "permissive", "standard", "strict"}
	riskWords     = asWords(events.Risks()...)
)

// flagWords has the flags that take one of a few words: on any command, or on the one that is named.
var flagWords = map[string]struct {
	words
	// open leaves any other value for the command to judge.
	open bool
}{
	"--severity":    {words: severityWords},
	"--at-most":     {words: severityWords},
	"--fail-on":     {words: slices.Concat(severityWords, words{failNever})},
	"--state":       {words: asWords(projections.States()...)},
	"--disposition": {words: apiv1.Dispositions()},
	"--role":        {words: asWords(events.Runtime, events.Approver, events.Auditor, events.Admin)},
	"--slot":        {words: projections.Slots()},
	"--phase": {words: asWords(projections.PhaseRunning, projections.PhaseWaiting, projections.PhaseCompleted, projections.PhaseFailed,
		projections.PhaseAborted, projections.PhaseLapsed, projections.PhaseErased)},
	"--type":               {words: asWords(projections.FindingTypes()...)},
	"effects --type":       {words: asWords(events.Vocabulary()...)},
	"effects --finding":    {words: asWords(projections.FindingTypes()...)},
	"effects --risk":       {words: asWords(events.Risks()...), open: true},
	"alerts --type":        {words: alertWords},
	"webhook add --type":   {words: alertWords},
	"webhook add --format": {words: asWords(apiv1.FormatCloudEvent, apiv1.FormatChat)},
	"attest --type":        {words: words{apiv1.ProvenanceStatement, apiv1.AuditStatement}},
	"policy check --risk":  {words: riskWords, open: true}, // a runtime's own tags start with x-
	"hook install --shell": {words: asWords(install.POSIX, install.PowerShell)},
	"hook --runtime":       {words: agentWords, open: true}, // a usage error's exit status would refuse the call
}

// argumentWords has the commands whose arguments take words, by the arguments' places. They refuse other words themselves.
var argumentWords = map[string][]words{
	"decide":         {2: asWords(huoban.Actions()...)},
	"policy check":   {asWords(events.Vocabulary()...)},
	"rules":          {starterWords},
	"hook install":   slices.Repeat([]words{agentWords}, len(agentWords)),
	"hook status":    slices.Repeat([]words{agentWords}, len(agentWords)),
	"hook uninstall": slices.Repeat([]words{agentWords}, len(agentWords)),
}

// commandName is a command's path without the program's name.
func commandName(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// takeWords makes a command's flags and arguments accept their words in any case or hyphenation, and complete them.
func takeWords(cmd *cobra.Command) {
	name := commandName(cmd)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		choice, found := flagWords[name+" --"+flag.Name]
		if !found {
			choice, found = flagWords["--"+flag.Name]
		}
		if found {
			flag.Value = &wordValue{flag.Value, choice.words, choice.open}
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choice.words, cobra.ShellCompDirectiveNoFileComp)))
		}
	})
	if places, count := argumentWords[name], cmd.Args; places != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			for i := range min(len(args), len(places)) {
				args[i], _ = places[i].find(args[i]) // the command gets this same slice
			}
			return count(cmd, args)
		}
	}
}

// wordValue passes a flag's words on in their standard spelling.
type wordValue struct {
	pflag.Value
	words words
	open  bool
}

func (v *wordValue) Set(text string) error {
	given := []string{text}
	if _, takesList := v.Value.(pflag.SliceValue); takesList {
		given = strings.Split(text, ",")
	}
	for i := range given {
		var found bool
		if given[i], found = v.words.find(given[i]); !found && !v.open && text != "" {
			return fmt.Errorf("want %s", v.words)
		}
	}
	return v.Value.Set(strings.Join(given, ","))
}
