package shell

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell/internal/batch"
	"github.com/huoban-ledger/hbledger/events/shell/internal/powershell"
)

// What PowerShell and cmd have in common.

// noteParseError records a parser's error, if there is one.
func (s *session) noteParseError(err error) {
	if errors.Is(err, powershell.ErrTooDeep) || errors.Is(err, batch.ErrTooDeep) {
		s.unknown(nestedTooDeep)
	} else if err != nil {
		s.unknown(doesNotParse)
	}
}

// foreignScript is script for another shell's source, which follow parses.
func (s *session) foreignScript(source word, follow func(text string) word) word {
	if source.isDownload() {
		s.runDownload()
		return unresolved
	}
	if !s.spend(len(source.text)) {
		return unresolved
	}
	defer func(outer word) { s.holeSource = outer }(s.holeSource)
	s.holeSource = word{secret: source.secret, accessed: source.accessed, downloaded: source.downloaded}
	return s.nested(func() word { return follow(strings.ToValidUTF8(strings.TrimPrefix(source.text, "\uFEFF"), "\uFFFD")) })
}

// literal returns text of the script that is being followed. A hole in it comes from where the script's holes do.
func (s *session) literal(text string) word {
	if strings.Contains(text, hole) {
		return word{text: text}.with(s.holeSource)
	}
	return word{text: text}
}

// windowsPath spells a path with slashes, and with the drive that it leaves out.
func (s *session) windowsPath(file word) word {
	switch name := file.text; {
	case strings.HasPrefix(name, `\\`):
	case len(name) == len("C:") && isLetter(name[0]) && name[1] == ':':
		file.text += "/"
	case strings.HasPrefix(name, `\`) && hasDrive(s.dir):
		file.text = s.dir[:len("C:")] + strings.ReplaceAll(name, `\`, "/")
	default:
		file.text = strings.ReplaceAll(name, `\`, "/")
	}
	return file
}

// windowsVariable returns a variable of the environment, whose name has no case.
func (s *session) windowsVariable(name string) word {
	name = strings.ToUpper(name)
	if s.vars[name] != nil {
		return s.get(name)
	}
	drive := "C:"
	if hasDrive(s.home) {
		drive = s.home[:len(drive)]
	}
	switch name {
	case "CD":
		return s.here()
	case "APPDATA":
		return word{text: s.home + "/AppData/Roaming"}
	case "LOCALAPPDATA":
		return word{text: s.home + "/AppData/Local"}
	case "ONEDRIVE":
		return word{text: s.home + "/OneDrive"}
	case "HOMEPATH":
		return word{text: strings.ReplaceAll(strings.TrimPrefix(s.home, drive), "/", `\`)}
	case "HOMEDRIVE", "SYSTEMDRIVE":
		return word{text: drive}
	case "SYSTEMROOT", "WINDIR":
		return word{text: drive + "/Windows"}
	case "COMSPEC":
		return word{text: "cmd.exe"}
	case "PROGRAMFILES":
		return word{text: drive + "/Program Files"}
	case "PROGRAMFILES(X86)":
		return word{text: drive + "/Program Files (x86)"}
	case "PROGRAMDATA", "ALLUSERSPROFILE":
		return word{text: drive + "/ProgramData"}
	case "PUBLIC":
		return word{text: drive + "/Users/Public"}
	case "USERNAME":
		if hasDrive(s.home) {
			return word{text: path.Base(s.home)}
		}
	}
	return s.variable(name)
}

// environmentLike returns the variables of the environment whose names fit a wildcard.
func (s *session) environmentLike(pattern string) word {
	switch name := strings.Trim(pattern, "*"); {
	case name == "":
		return environment
	case name == pattern || isSecretName(name) && !strings.HasPrefix(pattern, "*"):
		return s.windowsVariable(name).withoutText()
	default:
		return s.run([]word{{text: "grep"}, {text: "-e"}, {text: name}}, environment)
	}
}

// sinkFor records that a stream is sent to a file.
func (s *session) sinkFor(file word, appends bool) sink {
	if file.text == "" || strings.EqualFold(file.text, "nul") {
		return sink{name: "/dev/null"}
	}
	s.access(events.WriteFile, file)
	return sink{name: s.resolve(file.text), appends: appends}
}

// runOnWindows is run where a program's name has no case, and a script's extension tells its language.
func (s *session) runOnWindows(argv []word, stdin word) word {
	command := s.windowsPath(argv[0])
	name := strings.ToLower(baseName(command.text))
	if matches("http://*|https://*", command.text) { // the browser opens it
		s.add(events.NetworkAccess, Host(command.text))
		return word{}
	}
	if held := s.contents(command); (held.text != hole || held.downloaded) && (strings.Contains(command.text, "/") || path.Ext(name) != "") {
		switch {
		case path.Ext(name) == ".ps1":
			return s.join(newPowerShell(s).script(held, argv[1:], []word{stdin}), "\n")
		case matches("*.bat|*.cmd", name) || held.downloaded:
			return s.cmdScript(held, stdin)
		}
	}
	if stem := strings.TrimSuffix(strings.TrimSuffix(name, ".ps1"), ".com"); !strings.Contains(command.text, "/") && lookup(command.text) == nil {
		command.text = stem
	}
	return s.run(append([]word{command}, argv[1:]...), stdin)
}

// withSwitches applies the actions to a program whose options start with a slash and have no case. A switch's value
// follows a colon, and the operands are paths.
func withSwitches(actions ...action) action {
	return func(c *call) {
		c.options, c.operands = nil, nil
		for _, arg := range c.args {
			switches := switchesIn(arg.text)
			if switches == nil {
				c.operands = append(c.operands, c.windowsPath(arg))
			}
			for _, text := range switches[:min(len(switches), maxOptions-len(c.options))] {
				name, value, _ := strings.Cut(text, ":")
				c.options = append(c.options, option{"/" + strings.ToLower(name), arg.withText(value)})
			}
		}
		if !c.has("/?") {
			c.do(actions...)
		}
	}
}

// switchesIn splits /s/q, or returns nil for an argument that is a path. Git Bash wants //s for /s.
func switchesIn(arg string) []string {
	rest, ok := cutAnyPrefix(arg, "//", "/")
	name, _, _ := strings.Cut(rest, ":")
	if !ok || name == "" {
		return nil
	}
	if !strings.ContainsAny(name, `/\.`) {
		return []string{rest}
	}
	letters := strings.Split(rest, "/")
	for _, letter := range letters {
		if len(letter) != 1 {
			return nil
		}
	}
	return letters
}

// children returns globs for what is in folders, or for the files that the paths name. Names are wildcards that limit them.
func (s *session) children(folders, names []word, recursive bool) (files []word) {
	if len(folders) == 0 {
		folders = []word{{text: "."}}
	}
	for _, folder := range folders {
		base, patterns := baseName(folder.text), names
		switch isFile := strings.Contains(base[min(1, len(base)):], ".") && base != ".." || matches(".env*", base); {
		case isGlob(base) && (recursive || len(names) > 0):
			if folder.text = strings.TrimSuffix(folder.text, base) + "."; len(names) == 0 {
				patterns = []word{{text: base}}
			}
		case isGlob(base) || isFile && len(names) == 0 && !recursive:
			folder.listing = cmp.Or(folder.listing, allFiles)
			files = append(files, folder)
			continue
		}
		if len(patterns) == 0 {
			patterns = []word{{text: "*"}}
		}
		for _, pattern := range patterns {
			file := folder.withText(strings.TrimSuffix(strings.TrimSuffix(folder.text, "/."), "/") + "/" + pattern.text)
			if recursive {
				file.text = strings.TrimSuffix(file.text, pattern.text) + "**/" + pattern.text
			}
			if file.listing = allFiles; !s.spend(len(file.text)) {
				return files
			}
			files = append(files, file)
		}
	}
	return files
}

// renameInPlace gives a file another name in its folder.
func (c *call) renameInPlace(file, name word) {
	if file.text != "" && name.text != "" {
		c.operands = []word{file, name.withText(strings.TrimSuffix(file.text, baseName(file.text)) + baseName(name.text))}
		moves(c)
	}
}
