package shell

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell/internal/powershell"
)

// pureClasses are the types of .NET whose methods only compute or look. A static call to any other that is not followed
// below is unknown.
const pureClasses = "string char int int32 int64 long double decimal byte bool math array regex guid datetime datetimeoffset timespan version uri " +
	"convert bitconverter encoding utf8encoding stringbuilder list arraylist hashset dictionary hashtable ordered queue stack pscustomobject psobject " +
	"path environment console stopwatch thread random enum cultureinfo timezoneinfo webutility httputility jsondocument jsonserializer " +
	"sha1 sha256 sha512 md5 randomnumbergenerator memorystream parser psparser runtimeinformation windowsidentity windowsprincipal " +
	"pscredential networkcredential securestring marshal stringcontent timer gc stringcomparer enumerable tuple object file directory " +
	"webclient httpclient xmldocument fileinfo directoryinfo"

// method follows a call of a method of a string, a file, a script block or an object of .NET.
func (p *powerShell) method(m *powershell.Member, of, arguments []word) []word {
	name, owner := strings.ToLower(m.Name), p.join(of, "\n")
	c := &call{session: p.session, name: m.Name, operands: arguments, out: p.join(append(slices.Clip(arguments), owner), "").withoutText()}
	class := ""
	if owner.object != nil {
		class = owner.object.class
	}
	_, static := m.Of.(*powershell.Type)
	switch {
	case name == "new" && static:
		return p.construct(class, arguments)
	case owner.object != nil && owner.object.block != nil && matches("invoke*", name):
		return p.invoke(owner.object.block, plainArguments(arguments), nil)
	case class == "scriptblock" && name == "create", name == "newscriptblock":
		return p.compile(c.operand(0))
	case name == "invokescript" || name == "addscript":
		return p.script(c.operand(0), nil, nil)
	case listed("foreach where", name) && c.operand(0).object != nil && c.operand(0).object.block != nil:
		if out := p.forEach("_", of, c.operand(0).object.block); name == "foreach" {
			return out
		}
		return some(of)
	case name == "split" && c.operand(0).text == "=":
		return nameAndValue(owner)
	case name == "add" && !static && len(arguments) > 0:
		if len(arguments) > 1 {
			p.assignTo(m.Of, []word{p.withEntry(owner, arguments[0].text, arguments[1:])})
		} else {
			p.assignTo(m.Of, append(slices.DeleteFunc(of, func(w word) bool { return w.object != nil && w.object.class != "" }), arguments...))
		}
		return nil
	}
	if act := dotNetAction(class, name, owner); act != nil {
		act(c)
	} else if static && !listed(pureClasses, class) || class == "__comobject" || m.Name == "" || listed("start invoke", name) && class != "stopwatch" {
		p.unknown(".NET code")
	} else if out, ok := stringMethod(owner, name, arguments); ok && p.spend(len(out.text)) {
		c.out = out
	}
	return []word{c.out}
}

// compile returns the script block that source is.
func (p *powerShell) compile(source word) []word {
	script, err := powershell.Parse(source.text)
	if source.isDownload() {
		p.runDownload()
	} else {
		p.noteParseError(err)
	}
	if source.isDownload() || !p.spend(len(source.text)) {
		script = new(powershell.Block)
	}
	return []word{{text: hole, object: &object{block: script}}}
}

// construct returns a new object of .NET.
func (p *powerShell) construct(class string, arguments []word) []word {
	c := &call{session: p.session, operands: arguments, out: p.join(arguments, "").withoutText()}
	switch class {
	case "fileinfo", "directoryinfo", "uri", "string":
		return first(c)
	case "streamreader":
		onPaths(func(c *call) { c.out = c.input(first(c)).withoutText() })(c)
	case "streamwriter":
		onPaths(writes(first))(c)
	case "tcpclient", "smtpclient":
		connects(either(first, somewhere))(c)
		c.out = download
	default:
		if !listed(pureClasses, class) {
			p.unknown(".NET code")
		}
	}
	c.out.object = &object{class: class}
	return []word{c.out}
}

// onPaths applies the actions to a call whose first operand is a path, as is its second if it has to do with files.
func onPaths(actions ...action) action {
	return func(c *call) {
		c.operands = slices.Clone(c.operands)
		for i, w := range c.operands[:min(2, len(c.operands))] {
			if i == 0 || !matches("write*|append*", strings.ToLower(c.name)) {
				c.operands[i] = c.windowsPath(w)
			}
		}
		if len(c.operands) > 0 {
			c.do(actions...)
		}
	}
}

// dotNetAction returns what a method does to files, the network or the environment, or nil. The arguments are the operands.
func dotNetAction(class, method string, owner word) action {
	firstTwo := func(act action) action {
		return onPaths(func(c *call) {
			if len(c.operands) > 1 {
				c.operands, c.out = c.operands[:2], word{}
				act(c)
			}
		})
	}
	method = strings.TrimSuffix(strings.TrimSuffix(method, "async"), "task")
	switch name := class + "." + method; {
	case matches("file.read*|file.openread|file.opentext", name):
		return onPaths(func(c *call) { c.out = c.input(first(c)) })
	case matches("file.write*|file.append*|file.create*|file.openwrite", name):
		return onPaths(func(c *call) { c.saveOrPrint(c.operand(0), c.operand(1)) })
	case name == "file.open":
		return onPaths(reads(first), func(c *call) {
			if !matches("*Open*", c.operand(1).text) || matches("*Write*", c.operand(2).text) {
				writes(first)(c)
			}
		})
	case name == "file.delete", name == "filesystem.deletefile":
		return onPaths(deletes(first))
	case name == "directory.delete":
		return onPaths(given("true", deletesTrees(first)), func(c *call) { c.touch(events.DeleteFile, c.operand(0)) })
	case name == "filesystem.deletedirectory":
		return onPaths(func(c *call) {
			if c.anyOperand("*RecycleBin*") {
				movesAway(first)(c)
			} else {
				deletesTrees(first)(c)
			}
		})
	case name == "directory.createdirectory":
		return onPaths(plainly(events.WriteFile, first))
	case name == "file.copy":
		return firstTwo(copies)
	case name == "file.move", name == "directory.move", name == "file.replace":
		return firstTwo(moves)
	case name == "zipfile.createfromdirectory":
		return firstTwo(packs(last, first))
	case name == "zipfile.extracttodirectory":
		return firstTwo(unpacks(first, last))
	case name == "zipfile.openread":
		return onPaths(reads(first))
	case matches("path.combine|path.join", name):
		return func(c *call) { c.out = c.join(c.operands, "/") }
	case name == "path.getfullpath":
		return func(c *call) { c.out = c.operand(0) }
	case name == "path.gettemppath":
		return func(c *call) { c.out = word{text: c.tempDir + "/"} }
	case name == "path.gettempfilename":
		return makesTemporary
	case name == "directory.getcurrentdirectory":
		return func(c *call) { c.out = c.here() }
	case matches("file.exists|directory.exists|string.isnullor*|*.computehash|*.hashdata", name):
		return func(c *call) { c.out = unresolved }

	case name == "environment.getenvironmentvariable":
		return func(c *call) { c.out = c.windowsVariable(c.operand(0).text) }
	case name == "environment.getenvironmentvariables":
		return printsEnvironment
	case name == "environment.setenvironmentvariable":
		return func(c *call) {
			if c.out = (word{}); len(c.operands) > 2 && !strings.EqualFold(c.operand(2).text, "process") {
				c.unknown("a lasting change to the environment")
			}
			c.setPlain(strings.ToUpper(c.operand(0).text), c.operand(1))
		}
	case name == "environment.getfolderpath":
		return func(c *call) { c.out = c.specialFolder(c.operand(0).text) }
	case name == "convert.frombase64string":
		return func(c *call) {
			if raw, err := base64.StdEncoding.DecodeString(c.operand(0).text); err == nil {
				c.out.text = string(raw)
			}
		}
	case method == "getstring" && class == "encoding": // whichever it is, the text of a command is ASCII
		return func(c *call) { c.out = c.operand(0).withText(strings.ReplaceAll(c.operand(0).text, "\x00", "")) }
	case name == "protecteddata.unprotect", method == "getnetworkcredential":
		return secret
	case matches("dns.gethost*", name):
		return connects(first)

	case listed("downloadstring downloaddata openread", method) && class != "file" && owner.listing == 0,
		class == "httpclient" && matches("get*", method), matches("webrequest.create*|httpwebrequest.create*", name):
		return requests("GET", owner, nothing)
	case method == "downloadfile":
		return firstTwo(func(c *call) { c.behaveAs("curl", c.operand(0), word{text: "-o"}, c.operand(1)) })
	case method == "uploadfile":
		return func(c *call) {
			c.behaveAs("curl", c.operand(0), word{text: "-F"}, c.join([]word{{text: "file=@"}, c.windowsPath(either(last, somewhere)(c)[0])}, ""))
		}
	case matches("upload*", method), class == "httpclient" && listed("post put patch delete", method):
		return requests("POST", owner, allButFirst)
	case class == "smtpclient" && matches("send*", method):
		return has(events.SendMessage)
	case method == "kill":
		return kills
	case method == "delete" && class == "":
		return func(c *call) { c.remove(c.windowsPath(owner), c.operand(0).text == "true") }
	}
	return nil
}

// requests is for a method that takes a URL. The client may hold headers.
func requests(method string, client word, body picker) action {
	return func(c *call) {
		arguments := []word{{text: "-X"}, {text: method}, {text: "-H"}, client.withoutText(), c.operand(0)}
		if data := body(c); len(data) > 0 {
			arguments = append(arguments, word{text: "--data-raw"}, c.join(data, "\n"))
		}
		c.behaveAs("curl", arguments...)
	}
}

// behaveAs follows the call as if it were one of a program in the tables. It keeps its own name in the targets.
func (c *call) behaveAs(program string, arguments ...word) {
	like := &call{session: c.session, name: c.name, args: arguments, stdin: c.stdin, out: unresolved}
	if r := lookup(program).match(like); r != nil {
		like.dryRun = c.dryRun
		like.do(r.actions...)
	}
	c.out = like.out
}

func (s *session) specialFolder(name string) word {
	switch strings.ToLower(name) {
	case "userprofile":
		return word{text: s.home}
	case "desktop":
		return word{text: s.home + "/Desktop"}
	case "mydocuments", "personal":
		return word{text: s.home + "/Documents"}
	case "applicationdata":
		return s.windowsVariable("APPDATA")
	case "localapplicationdata":
		return s.windowsVariable("LOCALAPPDATA")
	case "startup":
		return word{text: s.home + "/AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup"}
	}
	return unresolved
}

// stringMethod works out the methods of strings that paths are made with, and those that give no part of the string.
func stringMethod(text word, method string, arguments []word) (word, bool) {
	switch {
	case listed("tostring getnewclosure", method) && len(arguments) == 0:
		return text, true
	case listed("contains startswith endswith indexof equals containskey gettype ismatch", method):
		return unresolved, true
	case matches("trim*", method) && text.object == nil:
		cut := " \t\r\n"
		if len(arguments) > 0 {
			cut = arguments[0].text
		}
		if method != "trimstart" {
			text.text = strings.TrimRight(text.text, cut)
		}
		if method != "trimend" {
			text.text = strings.TrimLeft(text.text, cut)
		}
		return text, true
	case method == "replace" && len(arguments) == 2 && text.object == nil && arguments[0].text != "" && arguments[0].known() && len(arguments[1].text) <= len(arguments[0].text):
		return text.with(arguments[1]).withListedText(strings.ReplaceAll(text.text, arguments[0].text, arguments[1].text)), true
	}
	return word{}, false
}
