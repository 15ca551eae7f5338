package shell

import (
	"slices"
	"strings"
	"sync"
)

// A cmdlet is a row of the table of PowerShell's own commands.
type cmdlet struct {
	names string // the cmdlet's and its aliases, separated by |
	// parameters are the positional ones, in order, then after a slash the others that take a value, and after another
	// the switches. Other names of a parameter follow it after =.
	parameters string
	step       step
}

// A step follows an invocation.
type step func(*invocation)

// An invocation is a call of a cmdlet. Its options have the names of the table, such as -Path, and one for each value.
// Its operands are the values of the first positional parameter, or else the objects on the pipeline.
type invocation struct {
	*call
	shell  *powerShell
	input  []word
	output []word // if nil, the call's out is
}

// does makes a step of the actions that programs have.
func does(actions ...action) step { return func(v *invocation) { v.do(actions...) } }

// Any cmdlet may have these.
const (
	commonParameters = "ErrorAction=ea WarningAction=wa InformationAction=infa ProgressAction ErrorVariable=ev OutVariable=ov WarningVariable " +
		"PipelineVariable=pv Encoding Credential Filter Include Exclude"
	commonSwitches = "Force WhatIf=wi Confirm=cf Verbose Debug PassThru"
	pathParameter  = "Path=LiteralPath=LP=PSPath=FilePath"
)

var (
	cmdletsOnce sync.Once
	cmdlets     map[string]*cmdlet
)

// findCmdlet returns the row for a lower-cased name, or nil if that is a program's.
func findCmdlet(name string, arguments []commandArgument) *cmdlet {
	cmdletsOnce.Do(func() {
		cmdlets = make(map[string]*cmdlet, 512)
		rows := slices.Concat(fileCmdlets(), pipelineCmdlets(), networkCmdlets(), systemCmdlets())
		for i := range rows {
			for name := range strings.SplitSeq(strings.ToLower(rows[i].names), "|") {
				cmdlets[name] = &rows[i]
			}
		}
	})
	given := func(patterns string) bool {
		return slices.ContainsFunc(arguments, func(a commandArgument) bool {
			return matches(patterns, strings.ToLower(a.name)) || a.name == "" && len(a.values) == 1 && matches(patterns, strings.ToLower(a.values[0].text))
		})
	}
	// Some aliases hide a program, or one of cmd's commands, in some versions of PowerShell. The arguments tell which is meant.
	switch {
	case listed("curl wget", name) && !given("-ur*|-outf*|-me*|-useb*|-hea*|-bo*|-inf*|-cont*"),
		name == "sc" && given("query*|start|stop|create|config|delete|qc|sdset"),
		cmdBuiltin(name) != nil && given("/s|/q|/f|/y|/d|/b|/s/q"):
		return nil
	case cmdlets[name] != nil:
		return cmdlets[name]
	case isCmdletName(name):
		return &cmdlet{step: unlistedCmdlet}
	}
	return nil
}

// isCmdletName reports whether a name is VERB-NOUN with one of PowerShell's verbs, and no program of the tables.
func isCmdletName(name string) bool {
	verb, noun, _ := strings.Cut(name, "-")
	return noun != "" && consistsOf(noun, "") && listed(lookingCmdletVerbs+" "+changingCmdletVerbs, verb) && lookup(name) == nil
}

const (
	lookingCmdletVerbs  = "get test find show read select search measure compare resolve convert convertto convertfrom format out write wait watch import invoke"
	changingCmdletVerbs = "set new add remove clear reset rename move copy enable disable install uninstall register unregister start stop restart suspend " +
		"update grant revoke publish unpublish export mount dismount restore send initialize resize block unblock edit"
)

func (row *cmdlet) run(p *powerShell, typed string, arguments []commandArgument, input []word) []word {
	name, _, _ := strings.Cut(row.names, "|")
	if row.names == "" || !strings.EqualFold(name, typed) && isCmdletName(typed) {
		name = spelling(row.names, typed)
	}
	stdin := p.join(input, "\n")
	v := &invocation{call: &call{session: p.session, name: name, stdin: stdin, out: stdin.withoutText()}, shell: p, input: input}
	v.bind(row.parameters, arguments)
	if v.dryRun = v.has("-WhatIf"); !v.has("-?") {
		row.step(v)
	}
	if v.output != nil {
		return v.output
	}
	if v.out.text == "" {
		return nil
	}
	return []word{v.out}
}

// spelling returns a lower-cased name as the table spells it.
func spelling(names, name string) string {
	for spelt := range strings.SplitSeq(names, "|") {
		if strings.EqualFold(spelt, name) {
			return spelt
		}
	}
	return name
}

// bind sorts the arguments into the call's options and operands.
func (v *invocation) bind(parameters string, arguments []commandArgument) {
	positional, others, _ := strings.Cut(parameters, "/")
	valued, switches, _ := strings.Cut(others, "/")
	add := func(name string, values []word) {
		if len(v.options)+len(values) > maxOptions {
			v.unknown("a command with options past the limit")
			return
		}
		for _, value := range values {
			if matches("-Path|-Destination*|-OutFile|-InFile", name) {
				value = v.windowsPath(value)
			}
			v.options, v.args = append(v.options, option{name, value}), append(v.args, value)
		}
	}
	var unnamed [][]word
	for i := 0; i < len(arguments) && v.spend(len(parameters)); i++ {
		arg := arguments[i]
		if arg.name == "" {
			unnamed = append(unnamed, arg.values)
			continue
		}
		name, isSwitch := parameterNamed(arg.name[1:], positional, switches+" "+commonSwitches, valued+" "+commonParameters)
		switch {
		case isSwitch && len(arg.values) == 1 && listed("false 0", arg.values[0].text):
		case arg.values != nil:
			add(name, arg.values)
		case !isSwitch && i+1 < len(arguments) && arguments[i+1].name == "":
			add(name, arguments[i+1].values)
			i++
		default:
			add(name, []word{{}})
		}
	}
	slots := strings.Fields(positional)
	for _, slot := range slots {
		if name := canonical(slot); !v.has(name) && len(unnamed) > 0 {
			add(name, unnamed[0])
			unnamed = unnamed[1:]
		}
	}
	// What is left goes to the first parameter, if that is the only one: rm a b is plain enough.
	if rest := slices.Concat(unnamed...); len(slots) == 1 {
		add(canonical(slots[0]), rest)
	} else {
		add("-", rest)
	}
	if len(slots) > 0 && v.has(canonical(slots[0])) {
		v.operands = v.values(canonical(slots[0]))
		return
	}
	for _, item := range v.input {
		if strings.HasPrefix(positional, "Path") {
			item = v.windowsPath(item)
		}
		v.operands = append(v.operands, item)
	}
}

func canonical(parameter string) string {
	name, _, _ := strings.Cut(parameter, "=")
	return "-" + name
}

// parameterNamed finds the parameter that a name in any case is, or else is the start of. One that the lists lack takes a
// value if it has the look of a cmdlet's, and is otherwise one of the switches that Unix's commands have.
func parameterNamed(given, positional, switches, valued string) (name string, isSwitch bool) {
	for _, whole := range [...]bool{true, false} {
		for i, list := range [...]string{positional, switches, valued} {
			for parameter := range strings.FieldsSeq(list) {
				for alias := range strings.SplitSeq(parameter, "=") {
					if (len(alias) == len(given) || !whole && len(alias) > len(given)) && strings.EqualFold(alias[:len(given)], given) {
						return canonical(parameter), i == 1
					}
				}
			}
		}
	}
	return "-" + given, len(given) <= len("lah")
}

// blocks returns the script blocks among the arguments.
func (v *invocation) blocks() []word {
	return slices.DeleteFunc(slices.Clone(v.args), func(w word) bool { return w.object == nil || w.object.block == nil })
}

// runBlocks follows the script blocks among the arguments for each object on the pipeline, and returns their output.
func (v *invocation) runBlocks() []word {
	out := []word{}
	for _, block := range v.blocks() {
		out = append(out, v.shell.forEach("_", v.input, block.object.block)...)
	}
	return out
}

// some returns the objects that may be left when a pipeline drops some.
func some(items []word) []word {
	left := append([]word{}, items...)
	for i := range left {
		if left[i].listing != 0 {
			left[i].listing = someFiles
		}
	}
	return left
}

// unlistedCmdlet goes by the verb and, for the clouds' modules, by how the noun starts.
func unlistedCmdlet(v *invocation) {
	const (
		cloudNouns = "az*|s3*|ec2*|rds*|ddb*|cfn*|eks*|ecs*|iam*|lm*|gce*|gcs*|gke*|mg*|entra*|aduser|adgroup*|adcomputer|adobject|adorganizationalunit|pnp*|spo*|exo*|mailbox"
		ownNouns   = "azcontext|azconfig|azdefault|azstoragecontext"
	)
	verb, noun, _ := strings.Cut(v.name, "-")
	if out := v.runBlocks(); len(out) > 0 {
		v.out = v.join(out, "").withoutText()
	}
	switch cloud := matches(cloudNouns, noun) && !matches(ownNouns, noun); {
	case cloud && verb == "remove":
		destroys("delete "+strings.TrimPrefix(noun, "az"), valueOf("-Name -BucketName -InstanceId -Identity -DatabaseName -ResourceGroupName -TableName"))(v.call)
	case cloud && listed("publish", verb):
		releases(v.call)
	case cloud && (listed(changingCmdletVerbs, verb) && verb != "export" || verb == "write"):
		changesRemote(v.call)
	case cloud && verb == "get" && matches("*secret|*key|*keys|*token|*credential*|*connectionstring", noun):
		v.do(network, secret)
	case cloud:
		network(v.call)
	case listed(changingCmdletVerbs, verb) && !v.dryRun:
		unreadable(v.call)
	}
}
