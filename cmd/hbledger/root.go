package main

import (
	"cmp"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// app is what all commands share: the standard streams and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out is standard output for text, and is flushed when the command ends. status is standard error.
	out    *report.Printer
	status *report.Status

	data, server, tokenFile, ca, output string
	coversFaults                        bool
}

// coversFaults is the annotation of a command that reports or mends the ledger's faults, and so needs no warning of them.
const coversFaults = "coversFaults"

// The groups that --help lists commands under.
const (
	groupRecord  = "record"
	groupAudit   = "audit"
	groupProve   = "prove"
	groupOperate = "operate"
)

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "hbledger",
		Short: "An audit ledger for AI-agent runs",
		Long: `hbledger records what AI-agent runs did, compares that with what they declared, and lets a stranger check both.

Exit status: 0 fine; 1 a failed check or rejected input; 2 could not run.`,
		Example: `  hbledger demo
  hbledger audit
  hbledger hook install
  hbledger serve`,
		Version:       version().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          noSuchCommand,
		RunE:          showHelp,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.coversFaults = cmd.Annotations[coversFaults] != ""
			return cmp.Or(a.checkOutput(cmd), checkFlags(cmd))
		},
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "the data `directory` (default $HBLEDGER_DATA, or else the user's state directory)")
	flags.StringVar(&a.server, "server", "", "the `URL` of a service elsewhere (default $HBLEDGER_SERVER), to call with a token")
	flags.StringVar(&a.tokenFile, "token-file", "", "a `file` with the token, which only you can read (default: the token in $HBLEDGER_TOKEN, or else $HBLEDGER_TOKEN_FILE)")
	flags.StringVar(&a.ca, "ca", "", "a PEM `file` of the authorities to trust for --server and --nats (default $HBLEDGER_CA, or else the system's)")
	flags.StringVarP(&a.output, "output", "o", "text", "the output `format`: text, json or yaml")
	cobra.CheckErr(root.RegisterFlagCompletionFunc("output", completeOutput))
	cobra.CheckErr(root.MarkPersistentFlagDirname("data"))
	root.AddGroup(
		&cobra.Group{ID: groupAudit, Title: "Audit runs:"},
		&cobra.Group{ID: groupRecord, Title: "Record and approve:"},
		&cobra.Group{ID: groupProve, Title: "Prove:"},
		&cobra.Group{ID: groupOperate, Title: "Run a ledger:"},
	)
	root.AddCommand(
		a.demoCommand(), a.auditCommand(), a.runsCommand(), a.showCommand(), a.replayCommand(), a.findingsCommand(), a.effectsCommand(), a.commitsCommand(), a.ackCommand(),
		a.alertsCommand(), a.consoleCommand(),
		a.ingestCommand(), a.emitCommand(), a.checkpointsCommand(), a.decideCommand(), a.policyCommand(), a.declareCommand(), a.hookCommand(),
		a.observeCommand(),
		a.exportCommand(), a.verifyCommand(), a.headCommand(), a.keyCommand(), a.attestCommand(), a.signCommand(),
		a.tilesCommand(), a.witnessCommand(),
		a.initCommand(), a.serveCommand(), a.statusCommand(), a.identityCommand(), a.applyCommand(), a.rulesCommand(), a.webhookCommand(),
		a.backupCommand(), a.restoreCommand(), a.epochCommand(), a.rebuildCommand(), a.eraseCommand(), a.holdCommand(), a.clusterCommand(),
		a.versionCommand(),
	)
	a.prepare(root)
	return root
}

// prepare gives a command and its subcommands what all commands have in common.
func (a *app) prepare(cmd *cobra.Command) {
	refuseRepeatedFlags(cmd)
	takeWords(cmd)
	cmd.ValidArgsFunction = a.completeArguments
	cmd.SuggestFor = otherNames[commandName(cmd)]
	for _, member := range cmd.Commands() {
		a.prepare(member)
	}
}

// otherNames are what a newcomer may try in place of a command.
var otherNames = map[string][]string{
	"runs": {"list", "ls"}, "replay": {"log", "timeline"}, "audit": {"scan"}, "ingest": {"import"}, "verify": {"check"},
	"decide": {"approve", "reject"}, "ack": {"acknowledge"}, "effects": {"search", "find", "grep"}, "commits": {"blame"},
	"erase": {"delete", "rm"}, "serve": {"start"},
}

// family returns a command that only holds others. Its examples are the first of each.
func family(use, group, short string, members ...*cobra.Command) *cobra.Command {
	var examples []string
	for _, member := range members {
		first, _, _ := strings.Cut(member.Example, "\n")
		examples = append(examples, first)
	}
	cmd := &cobra.Command{Use: use, GroupID: group, Short: short, Example: strings.Join(examples, "\n"), Args: noSuchCommand, RunE: showHelp}
	cmd.AddCommand(members...)
	return cmd
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// quietly returns the app without its notes and progress.
func (a *app) quietly() *app {
	quiet := *a
	quiet.status = report.NewStatus(io.Discard)
	return &quiet
}
