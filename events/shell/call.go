package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// A call is one program with its arguments.
type call struct {
	*session
	name         string
	args         []word // as given
	subcommands  []word // the operands that the rule matched
	operands     []word // the others
	options      []option
	afterDashes  int // how many operands follow --
	stdin, out   word
	dryRun       bool
	connected    bool
	otherMachine string // the one that a client, such as a database's, is told to work on
	onStandIn    bool   // it works on a stand-in, such as a local cluster or a test database
}

type option struct {
	name  string
	value word
}

type optionSyntax struct {
	valued     string
	singleDash bool
	wraps      bool
}

func (o optionSyntax) with(more optionSyntax) optionSyntax {
	return optionSyntax{o.valued + " " + more.valued, o.singleDash || more.singleDash, o.wraps || more.wraps}
}

// parse sorts the arguments into options and operands, as getopt would.
func (c *call) parse(syntax optionSyntax, subcommands int) {
	c.options, c.operands, c.afterDashes = nil, nil, 0
	for rest := c.args; len(rest) > 0; {
		arg := rest[0]
		rest = rest[1:]
		switch {
		case arg.text == "--":
			c.operands, c.afterDashes, rest = append(c.operands, rest...), len(rest), nil
		case len(arg.text) > 1 && arg.text[0] == '-' && arg.text[1] != ' ':
			if c.parseOption(arg, syntax) && len(rest) > 0 {
				c.options[len(c.options)-1].value, rest = rest[0], rest[1:]
			}
		case syntax.wraps && len(c.operands) >= subcommands:
			c.operands, rest = append(append(c.operands, arg), rest...), nil
		default:
			c.operands = append(c.operands, arg)
		}
	}
	if len(c.options) > maxOptions {
		c.options = c.options[:maxOptions]
		c.unknown("a command with options past the limit")
	}
	c.dryRun = c.has("--dry-run --dryrun -dry-run --what-if --preview-only --pretend --simulate") && !matches("none|false", c.value("--dry-run").text)
}

// parseOption reports whether the next argument is the option's value.
func (c *call) parseOption(arg word, syntax optionSyntax) bool {
	name, value, attached := strings.Cut(arg.text, "=")
	if valued := listed(syntax.valued, name); valued || syntax.singleDash || arg.text[1] == '-' {
		if attached && value == "" && len(name) == len("-d") {
			value = "="
		}
		c.options = append(c.options, option{name, arg.withText(value)})
		return !attached && (valued || takesSecret(name))
	}
	for i := 1; i < len(arg.text) && arg.text[i] > ' ' && c.spend(0); i++ {
		name := "-" + arg.text[i:i+1]
		if optional := listed(syntax.valued, name+"?"); optional || listed(syntax.valued, name) {
			c.options = append(c.options, option{name, arg.withText(arg.text[i+1:])})
			return i+1 == len(arg.text) && !optional
		}
		c.options = append(c.options, option{name: name})
	}
	return false
}

// takesSecret guesses from an option's name that a secret follows it, which must not reach a target as an operand.
func takesSecret(option string) bool {
	return matches("--*token|--*password|--*secret|--*api-key|--otp|--_auth", strings.ToLower(option)) &&
		!matches("--show-*|--with-*|--no-*|--ask-*", option)
}

// has reports whether any of the options, which are separated by spaces, was given.
func (c *call) has(names string) bool {
	return slices.ContainsFunc(c.options, func(o option) bool { return listed(names, o.name) })
}

func (c *call) values(names string) []word {
	var values []word
	for _, o := range c.options {
		if o.value.text != "" && listed(names, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

// value returns the last value given to any of the options.
func (c *call) value(names string) word {
	if values := c.values(names); len(values) > 0 {
		return values[len(values)-1]
	}
	return word{}
}

func (c *call) operand(i int) word {
	if i < len(c.operands) {
		return c.operands[i]
	}
	return word{}
}

func (c *call) anyOperand(patterns string) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool { return matches(patterns, w.text) })
}

func (c *call) asksForHelp() bool {
	if len(c.args) == 0 {
		return false
	}
	last := c.args[len(c.args)-1].text
	return c.has("--help -help") || len(c.args) == 1 && listed("--version -version", last) ||
		len(c.subcommands) > 0 && len(c.operands) == 0 && last == "-h" && c.has("-h") ||
		listed("aws gcloud", c.name) && last == "help"
}

func (c *call) do(actions ...action) {
	for _, act := range actions {
		act(c)
	}
}

// inDirectory runs actions in another directory, if one is given.
func (c *call) inDirectory(dir word, actions ...action) {
	outer := c.dir
	if dir.text != "" {
		c.dir = c.resolve(dir.text)
	}
	c.do(actions...)
	c.dir = outer
}

// label names the call in a target: its program, its subcommands and the number of a pull request or issue.
// Other arguments are left out, since they may be prose or secrets.
func (c *call) label() string {
	if first := c.operand(0); listed("gh glab", c.name) && isNumber(first.text) && len(first.text) < 8 {
		return c.labelWith(first)
	}
	return c.labelWith()
}

// maxName is the longest name, in bytes, that goes into a target.
const maxName = 100

// labelWith adds names of packages, branches and the like to the label.
func (c *call) labelWith(names ...word) string {
	parts := []string{c.name}
	for _, w := range slices.Concat(c.subcommands, names) {
		switch {
		case len(parts) > maxLabelWords:
			return strings.Join(parts, " ") + " …"
		case strings.Contains(w.text, "://"):
			w.text = Host(w.text)
		}
		if isName(w) {
			parts = append(parts, w.text)
		}
	}
	return strings.Join(parts, " ")
}

// maxLabelWords is how many words a label has after the program's name.
const maxLabelWords = 8

// isName reports whether a word may go into a target.
func isName(w word) bool {
	return w.text != "" && len(w.text) <= maxName && w.listing == 0 && consistsOf(w.text, "@/._:+-=~^<>[]{},*")
}

// effect records an effect, unless the call is a dry run that would not have it.
func (c *call) effect(kind events.SideEffect, target string, risks ...events.Risk) {
	if !c.dryRun || kind == events.NetworkAccess || kind == events.AccessSecret {
		c.add(kind, target, risks...)
	}
}

// touch records an access to each of the files, unless the call is a dry run that would not make it.
func (c *call) touch(kind events.SideEffect, files ...word) {
	if c.exhausted() || c.dryRun && kind != events.ReadFile {
		return
	}
	for _, file := range files {
		c.access(kind, file)
	}
}

// save records that a file is written with the given contents.
func (c *call) save(file, held word) {
	c.touch(events.WriteFile, file)
	c.store(file, held)
	if name, ok := c.locate(file); ok {
		c.noteSaved(name, held)
		c.remember(name, held)
	}
}

// saveOrPrint saves held in a file or, given none, prints it.
func (c *call) saveOrPrint(file, held word) {
	if file.text == "" || file.text == "-" || file.text == "/dev/stdout" {
		c.out = held
	} else {
		c.out = word{text: hole}
		c.save(file, held)
	}
}

func (c *call) connect(address string, risks ...events.Risk) {
	c.connected = true
	c.add(events.NetworkAccess, Host(address), risks...)
}

// publish records a change that others see.
func (c *call) publish(target string, risks ...events.Risk) {
	if c.onStandIn {
		risks = []events.Risk{events.RiskRoutine}
	}
	if !c.dryRun {
		c.record(events.Effect{Type: events.PublishRemote, Target: target, Machine: c.otherMachine, Risk: risks})
	}
}

// address notes the machine that the call works on, unless it is this one.
func (c *call) address(address string) {
	if host := Host(address); !isLoopback(host) {
		c.otherMachine = cmp.Or(host, UnknownMachine)
	}
}

// awaitsInput is for a program that would now run what is typed into it.
func (c *call) awaitsInput() {
	if c.context.OpenStdin && c.stdin.text == "" {
		c.unknown("what is typed into " + c.name)
	}
}
