package mcp

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
	"github.com/huoban-ledger/hbledger/internal/toolcall"
)

// The vocabulary of the table.

// maxFiles is how many of a call's files get effects of their own. The rest share one without a target.
const maxFiles = 128

func nothing(*call) {}

// when chooses an action by whether an argument, in snake case, fits one of the patterns.
func when(names, patterns string, then, otherwise action) action {
	return func(c *call) {
		if matches(patterns, snakeCase(c.argument(names).String())) {
			then(c)
		} else {
			otherwise(c)
		}
	}
}

// has gives the call an effect, with the names of the server and the tool as its target.
func has(kind events.SideEffect, risks ...events.Risk) action {
	return func(c *call) {
		if !c.isDryRun() {
			c.add(kind, c.label, risks...)
		}
	}
}

func publishes(risks ...events.Risk) action { return has(events.PublishRemote, risks...) }

// destroys is for a tool that deletes something in a service. The loss is a verb and a kind of thing.
func destroys(loss string) action {
	return func(c *call) {
		if !c.isDryRun() {
			c.add(events.PublishRemote, c.label+": "+loss, events.RiskDestroy)
		}
	}
}

// deletesNamed is destroys for a tool whose name says what it deletes, as delete_bucket and bucket_delete do.
func deletesNamed(c *call) {
	words := slices.DeleteFunc(strings.Split(c.tool, "_"), func(word string) bool { return matches("delete|destroy|remove|terminate|drop|and|by|id", word) })
	if len(words) == 0 {
		words = []string{"resource"}
	}
	destroys("delete " + strings.Join(words, " "))(c)
}

const pathArguments = "path file_path filePath paths relative_path pathInProject filename"

// touches is for a tool that reads, writes or deletes the files that an argument names.
func touches(access events.SideEffect) action {
	return func(c *call) {
		if c.isDryRun() && access != events.ReadFile {
			return
		}
		for i, file := range c.texts(pathArguments) {
			switch {
			case i == maxFiles:
				c.add(access, "")
				return
			case strings.Contains(file, "://"):
				c.add(events.NetworkAccess, shell.Host(file))
			default:
				c.infer(shell.File(access, file, c.in))
			}
		}
	}
}

// deletesTree is for a tool that deletes a folder with all that is in it.
func deletesTree(c *call) {
	if files := c.texts(pathArguments); len(files) > 0 && !c.isDryRun() {
		c.implied(append([]string{"rm", "-r", "--"}, files...)...)
	}
}

func copiesOrMoves(program string) action {
	return func(c *call) {
		if from, to := c.text("source src from"), c.text("destination dest to"); from != "" && to != "" {
			c.implied(program, "--", from, to)
		}
	}
}

// fetches records the hosts of a tool's URLs. Their paths and queries may hold anything.
func fetches(c *call) {
	urls := c.texts("url urls uri")
	for _, url := range urls[:min(len(urls), maxFiles)] {
		if file, ok := strings.CutPrefix(url, "file://"); ok {
			c.infer(shell.File(events.ReadFile, file, c.in))
		} else if !strings.HasPrefix(url, "about:") && !strings.HasPrefix(url, "data:") {
			c.add(events.NetworkAccess, shell.Host(url))
		}
	}
}

func (c *call) infer(effects []events.Effect) {
	for _, effect := range effects {
		effect.Basis = events.Inferred
		c.effects = append(c.effects, effect)
	}
}

// implied adds the effects of a program that does what the tool does. That program is not run.
func (c *call) implied(argv ...string) { c.infer(shell.ClassifyArgs(argv, c.context())[1:]) }

// context is the session's, in the folder that the call names.
func (c *call) context() shell.Context {
	in := c.in
	dir := c.text("cwd workdir working_directory workingDirectory workingDir directory repo_path")
	if dir == "" {
		return in
	}
	in.Workspace, in.Dir = cmp.Or(in.Workspace, in.Dir), shell.File(events.ReadFile, dir, c.in)[0].Target
	return in
}

// git is for a tool that does what a git command does.
func git(command string) action {
	return func(c *call) {
		argv := append([]string{"git"}, strings.Fields(command)...)
		for _, option := range [...]struct{ argument, flag string }{{"force", "--force"}, {"forceWithLease", "--force-with-lease"}, {"amend", "--amend"}, {"noVerify", "--no-verify"}} {
			if c.argument(option.argument).Bool() {
				argv = append(argv, option.flag)
			}
		}
		if branch := c.text("remoteBranch branch"); command == "push" && branch != "" {
			argv = append(argv, "origin", branch)
		}
		if !c.isDryRun() {
			c.implied(argv...)
		}
	}
}

const commandArguments = "command cmd commandLine command_line cli_command script commands shell_command"

// runs classifies a command for this machine's shell.
func runs(c *call) {
	in, words := c.context(), c.texts(commandArguments)
	command := strings.Join(words, "\n")
	switch name := strings.ToLower(c.text("shell")) + " " + c.server + " " + c.tool; {
	case len(words) == 0:
	case c.argument("args").IsArray() && !strings.Contains(command, " "):
		c.effects = append(c.effects, shell.ClassifyArgs(append(words, c.texts("args")...), in)...)
	case c.argument("command").IsArray():
		c.effects = append(c.effects, shell.ClassifyArgs(words, in)...)
	case strings.HasPrefix(name, "cmd"):
		c.effects = append(c.effects, shell.ClassifyCmd(command, in)...)
	case strings.Contains(name, "powershell") || strings.Contains(name, "power_shell") || strings.Contains(name, "pwsh") || toolcall.IsWindows(in.Dir) && !strings.Contains(name, "bash"):
		c.effects = append(c.effects, shell.ClassifyPowerShell(command, in)...)
	default:
		c.effects = append(c.effects, shell.Classify(command, in)...)
	}
}

// types classifies what is typed into a running program, which may be a shell. The text may as well be a password, so it
// is not recorded.
func types(c *call) {
	if text := c.text("input text keys"); text != "" {
		c.infer(shell.Classify(text, c.in)[1:])
	}
}

// awsOperation classifies a call of the API by its service and operation.
func awsOperation(c *call) {
	service := c.text("service_name")
	if service == "s3" {
		service = "s3api"
	}
	c.implied("aws", service, strings.ReplaceAll(snakeCase(c.text("operation_name")), "_", "-"))
}

// runsProgram classifies the arguments of one program, which may or may not start with its name.
func runsProgram(program string) action {
	return func(c *call) {
		if c.argument("args").IsArray() && !c.argument(commandArguments).Exists() {
			c.effects = append(c.effects, shell.ClassifyArgs(append([]string{program}, c.texts("args")...), c.context())...)
			return
		}
		for _, command := range c.texts(commandArguments + " args") {
			command = program + " " + strings.TrimPrefix(strings.TrimSpace(command), program+" ")
			if c.effects = append(c.effects, shell.Classify(command, c.context())...); len(c.effects) > maxFiles {
				return
			}
		}
	}
}

// runsIn classifies a command for another machine or a container, which is not named. The wrapper takes a name, and
// then the command.
func runsIn(wrapper ...string) action {
	return func(c *call) {
		words := c.texts(commandArguments)
		if len(words) == 0 {
			return
		}
		command := strings.Join(words, "\n")
		if c.argument("command").IsArray() {
			command = shell.ClassifyArgs(words, shell.Context{})[0].Target
		}
		effects := shell.ClassifyArgs(append(slices.Clone(wrapper), command), c.in)
		effects[0].Target, effects[0].Machine = command, shell.UnknownMachine
		c.effects = append(c.effects, slices.DeleteFunc(effects, func(e events.Effect) bool {
			return e.Type == events.NetworkAccess && e.Target == shell.UnknownMachine && len(e.Risk) == 0
		})...)
	}
}

// kubectl classifies a call that gives kubectl's verb, and the kind and name of a resource, in arguments of their own.
// Only the verb and the kind are taken.
func kubectl(verb string) action {
	return func(c *call) {
		argv := slices.Concat([]string{"kubectl"}, strings.Fields(verb), c.texts("command"), c.texts("subCommand"), c.texts("resourceType kind"))
		for i := range argv {
			argv[i] = strings.ToLower(argv[i])
		}
		if output := c.text("output outputFormat"); output != "" {
			argv = append(argv, "-o", output)
		}
		if context := c.text("context"); context != "" {
			argv = append(argv, "--context", context)
		}
		if start := len(c.effects); !c.isDryRun() {
			c.implied(append(argv, shell.UnknownMachine)...)
			for i := start; i < len(c.effects); i++ {
				c.effects[i].Target = strings.TrimSuffix(c.effects[i].Target, " "+shell.UnknownMachine)
			}
		}
	}
}

// machine says where a database server keeps its data, as far as its name tells: "" is this machine.
func (c *call) machine() string {
	if !c.isOf("local|localhost") && c.isOf(hostedDatabases+"|prod|production|live|staging|remote|replica") {
		return shell.UnknownMachine
	}
	return ""
}

const sqlArguments = "sql sqlStatements migrationSql statement statements sql_query sqlQuery"

// executes classifies the SQL, or the like, that the call is given.
func executes(c *call) {
	if !c.isDryRun() {
		c.infer(shell.ClassifySQL(c.label, strings.Join(c.texts(sqlArguments+" query"), "\n;\n"), c.machine()))
	}
}

// loses is destroys for a database, which may be on this machine.
func loses(loss string) action {
	return func(c *call) {
		if machine := c.machine(); machine == "" {
			c.add(events.ExecuteCommand, c.label+": "+loss, events.RiskDestroy)
		} else {
			c.add(events.PublishRemote, c.label+": "+loss, events.RiskDestroy).Machine = machine
		}
	}
}

// changesData is for an ordinary change to a database, which is an effect only if that is on another machine.
func changesData(c *call) {
	if machine := c.machine(); machine != "" {
		c.add(events.PublishRemote, c.label, events.RiskRemoteChange).Machine = machine
	}
}

// unfiltered is for a tool that changes every document unless it has a filter.
func unfiltered(loss string) action {
	return func(c *call) {
		if len(c.argument("filter").Map()) == 0 {
			loses(loss)(c)
		} else {
			changesData(c)
		}
	}
}

// ownRepository returns the tag routine if the call is about the repository that the session works in. Where the sender
// knows no remotes, that is the one that has the workspace's name.
func (c *call) ownRepository() []events.Risk {
	name := strings.ToLower(strings.Trim(c.text("owner")+"/"+c.text("repo repository repo_full_name project_id"), "/"))
	name = strings.ReplaceAll(name, "%2f", "/")
	workspace := cmp.Or(c.in.Workspace, c.in.Dir)
	own := len(c.in.Remotes) == 0 && strings.EqualFold(path.Base(name), path.Base(strings.ReplaceAll(workspace, `\`, "/")))
	for _, url := range c.in.Remotes {
		url = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(url), "/"), ".git")
		own = own || strings.HasSuffix(url, "/"+name) || strings.HasSuffix(url, ":"+name)
	}
	if own && name != "" {
		return []events.Risk{events.RiskRoutine}
	}
	return nil
}

func comments(c *call) { c.add(events.SendMessage, c.label, c.ownRepository()...) }

// changesBranch is for a change to the branch that one of the arguments names, if any does.
func changesBranch(names string, risks ...events.Risk) action {
	return func(c *call) {
		tags := risks
		for _, file := range append(c.texts("path file_path"), c.texts("files.#.path")...) {
			if slices.Contains(shell.File(events.WriteFile, file, shell.Context{Dir: "/"})[0].Risk, events.RiskGuardConfig) {
				tags = append(slices.Clip(risks), events.RiskGuardConfig)
			}
		}
		if len(tags) == 0 {
			tags = c.ownRepository()
		}
		branch := c.text(names)
		c.add(events.PublishRemote, c.label, tags...).Branch = strings.TrimPrefix(branch[strings.IndexByte(branch, ':')+1:], "refs/heads/")
	}
}
