package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/report"
)

// app is what all commands share: the standard streams and the global flags.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// out is standard output for text, and is flushed when the command ends. status is standard error.
	out    *report.Printer
	status *report.Status
	// interrupted is closed by a signal to stop.
	interrupted <-chan struct{}

	data, server, ca, output string
}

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
  hbledger audit ~/.claude/projects
  hbledger serve`,
		Version:           version().String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.checkOutput(cmd) },
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(usageError)
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "the data `directory` (default $HBLEDGER_DATA, or else the user's state directory)")
	flags.StringVar(&a.server, "server", "", "the `URL` of a service elsewhere (default $HBLEDGER_SERVER), to call with $HBLEDGER_TOKEN")
	flags.StringVar(&a.ca, "ca", "", "a PEM `file` of the authorities to trust for --server and --nats (default $HBLEDGER_CA, or else the system's)")
	flags.StringVarP(&a.output, "output", "o", "text", "the output `format`: text, json or yaml")
	root.AddGroup(
		&cobra.Group{ID: groupAudit, Title: "Audit runs:"},
		&cobra.Group{ID: groupRecord, Title: "Record and approve:"},
		&cobra.Group{ID: groupProve, Title: "Prove:"},
		&cobra.Group{ID: groupOperate, Title: "Run a ledger:"},
	)
	root.AddCommand(slices.Concat([]*cobra.Command{
		a.demoCommand(), a.auditCommand(), a.runsCommand(), a.showCommand(), a.replayCommand(), a.findingsCommand(), a.ackCommand(),
		a.ingestCommand(), a.checkpointsCommand(), a.decideCommand(), a.policyCommand(),
		a.verifyCommand(), a.headCommand(), a.keyCommand(),
		a.initCommand(), a.serveCommand(), a.identityCommand(), a.applyCommand(), a.rulesCommand(), a.rebuildCommand(),
		a.versionCommand(),
	}, a.agentCommands(), a.alertCommands(), a.consoleCommands(), a.evidenceCommands(), a.transparencyCommands(),
		a.operationCommands(), a.erasureCommands(), a.clusterCommands())...)
	refuseRepeatedFiles(root)
	return root
}

// family returns a command that only holds others.
func family(use, group, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, GroupID: group, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usageError(cmd, fmt.Errorf("there is no command %q", cmd.Name()+" "+args[0]))
		}
		return cmd.Help()
	}}
	cmd.AddCommand(members...)
	return cmd
}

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
