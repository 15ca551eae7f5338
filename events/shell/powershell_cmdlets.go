package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// Drives on which a path is no file's.
const (
	registryDrives = "hklm:*|hkcu:*|hkcr:*|hku:*|registry::*|microsoft.powershell.core/registry::*"
	otherDrives    = "env:*|variable:*|function:*|alias:*|cert:*|wsman:*|iis:*"
)

func fileCmdlets() []cmdlet {
	const path = pathParameter
	return []cmdlet{
		{"Set-Location|cd|chdir|sl", path, does(func(c *call) { c.name = "cd" }, changeDirectory)},
		{"Push-Location|pushd", path, does(func(c *call) { c.name, c.operands = "pushd", either(all, here)(c) }, changeDirectory)},
		{"Pop-Location|popd", "", does(popDirectory, silent)},
		{"Get-Location|pwd|gl", "", does(func(c *call) { c.out = c.here() })},
		{"Join-Path", "Path ChildPath AdditionalChildPath // Resolve", joinPath},
		{"Split-Path", path + " // Parent Leaf LeafBase Extension Qualifier NoQualifier Resolve", does(splitPath)},
		{"Resolve-Path|rvpa|Convert-Path|cvpa", path + " // Relative", does(func(c *call) { c.out = c.operand(0).withListedText(c.resolve(c.operand(0).text)) })},
		{"Get-Item|gi", path, getItem},
		{"Get-ChildItem|ls|dir|gci", path + " Filter / Depth Attributes / Recurse=s File Directory Hidden Name", getChildItem},
		{"Get-Content|cat|type|gc", path + " / TotalCount=First=Head Tail=Last Delimiter ReadCount Stream / Raw Wait AsByteStream", getContent},
		{"Import-Csv|ipcsv|Import-Clixml|Import-PowerShellDataFile|Format-Hex|fhx|Select-Xml", path + " / Delimiter Header XPath", does(filters(valueOf("-Path")))},
		{"Select-String|sls", "Pattern " + path + " / Context InputObject / SimpleMatch CaseSensitive Quiet List NotMatch AllMatches Raw NoEmphasis", selectString},
		{"Get-FileHash", path + " Algorithm", does(plainly(events.ReadFile, all), hidesValues)},

		{"Set-Content|sc", path + " Value / Stream / NoNewline AsByteStream", setsContent("-Value", false)},
		{"Add-Content|ac", path + " Value / Stream / NoNewline AsByteStream", setsContent("-Value", true)},
		{"Clear-Content|clc", path, setsContent("-Value", false)},
		{"Out-File|Export-Csv|epcsv|Export-Clixml", path + " Encoding / InputObject Width Delimiter / Append NoClobber NoNewline NoTypeInformation", setsContent("-InputObject", false)},
		{"Tee-Object|tee", path + " / Variable InputObject / Append", teeObject},
		{"Start-Transcript", path + " // Append", does(writes(all))},
		{"New-Item|ni", path + " / Name ItemType=Type Value=Target", newItem},
		{"mkdir|md", path + " / Name", does(plainly(events.WriteFile, all), func(c *call) { c.out = c.operand(0) })},
		{"New-TemporaryFile", "", does(makesTemporary)},
		{"Remove-Item|rm|del|erase|rd|rmdir|ri", path + " / Stream / Recurse=rf=fr", onFiles(removeItem)},
		{"Copy-Item|cp|copy|cpi", path + " Destination / ToSession FromSession / Recurse=rf Container", onFiles(copyItem)},
		{"Move-Item|mv|move|mi", path + " Destination", onFiles(toDestination(moves))},
		{"Rename-Item|ren|rni", path + " NewName", onFiles(does(func(c *call) {
			for _, file := range c.operands {
				c.renameInPlace(file, c.value("-NewName"))
			}
		}))},
		{"Compress-Archive", path + " DestinationPath / CompressionLevel / Update", does(packs(valueOf("-DestinationPath"), all))},
		{"Expand-Archive", path + " DestinationPath", does(unpacks(first, valueOf("-DestinationPath")))},
		{"Set-Item|si|Clear-Item|cli", path + " Value", onFiles(does(writes(all)))},
		{"Set-ItemProperty|sp|New-ItemProperty|Remove-ItemProperty|rp|Clear-ItemProperty", path + " Name Value / Type PropertyType", onFiles(does(chmods(all)))},
		{"Set-Acl", path + " AclObject", does(chmods(all))},
		{"Unblock-File", path, does(silent)},
	}
}

func silent(c *call) { c.out = word{} }

// onFiles applies a step to the operands that are files. Of the others it follows only the variables of the environment.
func onFiles(next step) step {
	return func(v *invocation) {
		v.out = word{}
		given := len(v.operands)
		v.operands = slices.DeleteFunc(v.operands, func(w word) bool {
			name := strings.ToLower(w.text)
			switch variable, inEnvironment := cutDrive(w.text, "env"); {
			case inEnvironment:
				v.setPlain(strings.ToUpper(variable), v.value("-Value"))
			case v.dryRun:
			case matches(registryDrives, name) && v.name == "Remove-Item":
				v.lose(v.lossTarget("delete registry key", word{}))
			case matches(registryDrives+"|cert:*|wsman:*|iis:*", name):
				unreadable(v.call)
			}
			return matches(registryDrives+"|"+otherDrives, name)
		})
		if len(v.operands) > 0 || given == 0 {
			next(v)
		}
	}
}

func joinPath(v *invocation) {
	v.output = []word{}
	for _, parent := range v.operands {
		parent.text = strings.TrimSuffix(parent.text, "/")
		v.output = append(v.output, v.join(append([]word{parent}, v.values("-ChildPath -AdditionalChildPath -")...), "/"))
	}
}

func splitPath(c *call) {
	switch file := c.operand(0); {
	case !file.known() || file.listing != 0 || c.has("-LeafBase -Extension -Qualifier -NoQualifier"):
		c.out = unresolved
	case c.has("-Leaf"):
		c.out = word{text: baseName(file.text)}
	default:
		c.out = word{text: path.Dir(strings.TrimSuffix(file.text, "/"))}
	}
}

// variables sets the output to the variables that the operands name, and reports whether they are on the drive Env:.
func (v *invocation) variables() bool {
	var found []word
	for _, operand := range v.operands {
		if pattern, ok := cutDrive(operand.text, "env"); ok {
			found = append(found, v.environmentLike(pattern))
		} else if matches(registryDrives+"|"+otherDrives, strings.ToLower(operand.text)) {
			found = append(found, unresolved)
		}
	}
	if v.output = found; v.has("-Name") && found != nil {
		v.output = []word{unresolved}
	}
	return found != nil
}

func getItem(v *invocation) {
	if v.variables() {
		return
	}
	v.output = []word{}
	for _, file := range v.operands {
		file.listing = allFiles
		v.output = append(v.output, file)
	}
}

func getChildItem(v *invocation) {
	if v.variables() {
		return
	}
	v.output = v.children(v.operands, v.values("-Filter -Include"), v.has("-Recurse -Depth"))
	if v.has("-Exclude -Hidden -Attributes") || v.has("-File") && !v.has("-Recurse") || slices.ContainsFunc(v.operands, func(w word) bool { return w.listing == someFiles }) {
		v.output = some(v.output)
	}
}

func getContent(v *invocation) {
	if v.variables() {
		return
	}
	if v.out = v.call.input(v.operands); v.has("-TotalCount -Tail") {
		v.out = v.out.withoutText()
	} else if !v.has("-Raw") {
		v.output = v.shell.lines(v.out)
	}
}

// selectString is grep. Files on the pipeline are searched, and anything else is the text to search.
func selectString(v *invocation) {
	files, text := v.values("-Path"), v.stdin
	if len(files) == 0 && text.listing != 0 {
		files = v.input
	}
	if len(files) > 0 {
		text = v.call.input(files).withoutText()
	} else if v.has("-InputObject") {
		text = v.join(v.values("-InputObject"), "\n")
	}
	if v.out = unresolved; text.text != "" && !v.has("-Quiet") {
		v.out = v.shell.search(text, v.values("-Pattern"), v.has("-NotMatch -Context"))
	}
}

func setsContent(parameter string, appends bool) step {
	return onFiles(func(v *invocation) {
		content, files := v.stdin, v.values("-Path")
		if v.has(parameter) || !v.has("-Path") {
			content, files = v.join(v.values(parameter), "\n"), v.operands
		}
		for _, file := range files {
			if !v.dryRun && !matches(otherDrives, strings.ToLower(file.text)) {
				v.writeTo(v.sinkFor(file, appends || v.has("-Append")), v.join([]word{content, {text: "\n"}}, ""))
			}
		}
	})
}

func teeObject(v *invocation) {
	if v.has("-Path") {
		setsContent("-InputObject", false)(v)
	} else if name := v.value("-Variable").text; name != "" {
		v.shell.setVariable(name, v.input)
	}
	v.output = v.input
}

func newItem(v *invocation) {
	if name := v.value("-Name"); name.text != "" {
		v.operands = []word{v.join([]word{either(valueOf("-Path"), here)(v.call)[0], v.windowsPath(name)}, "/")}
	}
	onFiles(func(v *invocation) {
		if kind := strings.ToLower(v.value("-ItemType").text); strings.HasPrefix(kind, "d") {
			plainly(events.WriteFile, all)(v.call)
		} else if matches("s*|j*|h*", kind) || !v.has("-Value") { // a link, or an empty file
			writes(all)(v.call)
		} else {
			v.save(v.operand(0), v.value("-Value"))
		}
		v.output = v.operands
	})(v)
}

func removeItem(v *invocation) {
	files, recursive := v.operands, v.has("-Recurse")
	if names := v.values("-Filter -Include"); len(names) > 0 {
		files = v.children(files, names, recursive)
	} else if v.has("-Exclude") && !recursive {
		files = slices.Clone(files)
		for i := range files {
			files[i].listing = someFiles
		}
	}
	for _, file := range files {
		if !v.dryRun && !v.has("-Stream") {
			v.remove(file, recursive)
		}
	}
}

func toDestination(act action) step {
	return func(v *invocation) {
		if to := either(valueOf("-Destination"), here)(v.call)[0]; len(v.operands) > 0 {
			v.operands = append(slices.Clip(v.operands), to)
			act(v.call)
			v.out = word{}
		}
	}
}

func copyItem(v *invocation) {
	to := v.value("-Destination")
	switch machine, share := strings.CutPrefix(to.text, `\\`); {
	case v.has("-ToSession"), share && !matches(`?\*|.\*|wsl*|localhost\*`, machine):
		if !share {
			machine = v.value("-ToSession").text
		}
		host := Host(strings.ReplaceAll(machine, `\`, "/"))
		held := v.packed(v.operands)
		v.connect(host)
		if !v.dryRun {
			v.send(host, held)
			v.elsewhere(host, func() word {
				v.touch(events.WriteFile, to)
				return word{}
			})
		}
	case v.has("-FromSession"):
		v.connect(v.value("-FromSession").text)
		v.save(to, v.elsewhere(v.value("-FromSession").text, func() word { return v.call.input(v.operands) }))
	default:
		toDestination(copies)(v)
	}
}

func pipelineCmdlets() []cmdlet {
	const display = "Property / InputObject GroupBy Width / AutoSize Wrap HideTableHeaders"
	return []cmdlet{
		{"Write-Output|echo|write", "InputObject // NoEnumerate", func(v *invocation) { v.output = append([]word{}, v.operands...) }},
		{"Write-Host|Write-Information|Write-Warning|Write-Error|Write-Verbose|Write-Debug|Out-Host|oh|Out-GridView|ogv|Set-Clipboard|scb",
			"Object=Message=Value=InputObject / ForegroundColor BackgroundColor Separator / NoNewline", does(func(c *call) { c.reveal(c.join(c.operands, " ")) }, silent)},
		{"Out-Null", "", does(silent)},
		{"Out-String|Out-Default|Get-Unique|gu|Sort-Object|sort|ConvertFrom-SecureString", "Property // Unique Descending Stream", func(v *invocation) {
			v.runBlocks()
			v.output = v.input
		}},
		{"Measure-Object|measure|Test-Path|Get-Member|gm|Test-Json", "", does(hidesValues)},
		{"Select-Object|select", "Property / ExpandProperty First Last Skip SkipLast Index ExcludeProperty InputObject / Unique", selectObject},
		{"Format-Table|ft|Format-List|fl|Format-Wide|fw", display, selectObject},
		{"Where-Object|where|?", "FilterScript=Property Value / InputObject / Like Match EQ NE NotLike NotMatch GT GE LT LE In NotIn Contains Not", whereObject},
		{"ForEach-Object|foreach|%", "Process=MemberName / Begin End Parallel ThrottleLimit ArgumentList InputObject", forEachObject},
		{"ConvertTo-Json", "InputObject / Depth / Compress AsArray", does(func(c *call) { c.out = c.asJSON(c.join(c.operands, "\n")) })},
		{"ConvertFrom-Json|ConvertFrom-StringData|ConvertFrom-Csv|ConvertTo-Csv|ConvertTo-SecureString|Compare-Object|compare|diff|Group-Object|group",
			"InputObject=String=StringData // AsHashtable AsPlainText NoTypeInformation", does(func(c *call) { c.out = c.join(append(c.args, c.stdin), "").withoutText() })},
		{"Set-Variable|set|sv|New-Variable|nv", "Name Value / Scope Option", func(v *invocation) {
			if name, value, assigns := strings.Cut(v.operand(0).text, "="); assigns { // cmd's set
				v.setPlain(strings.ToUpper(name), word{text: value})
			} else {
				v.shell.setVariable(name, v.values("-Value"))
			}
		}},
		{"Set-Alias|sal|New-Alias|nal", "Name Value / Scope Option", does(func(c *call) { put(&c.aliases, strings.ToLower(c.operand(0).text), c.value("-Value")) })},
		{"New-Object", "TypeName ArgumentList / ComObject Property", newObject},
		{"Invoke-Expression|iex", "Command", func(v *invocation) { v.output = v.shell.script(v.join(v.operands, "\n"), nil, nil) }},
		{"Import-Module|ipmo", "Name", func(v *invocation) {
			if held := v.contents(v.windowsPath(v.operand(0))); held.text != hole || held.downloaded {
				v.shell.script(held, nil, nil)
			}
		}},
		{"Add-Type", "TypeDefinition / AssemblyName MemberDefinition Name Namespace Path", does(unless("-AssemblyName", unreadable))},
		{"Start-Job|sajb|Start-ThreadJob|Measure-Command", "ScriptBlock=Expression / ArgumentList=Args", func(v *invocation) {
			v.output = v.shell.under(v.subshell, v.invokeBlocks)
		}},
		{"Start-Sleep|sleep|Set-StrictMode|Set-PSDebug|Clear-Host|cls|clear|New-Guid|New-TimeSpan|Remove-Variable|rv|Clear-Variable|Remove-Module|Remove-Job|" +
			"Stop-Job|Stop-Transcript|Add-Member|New-PesterConfiguration|New-PesterContainer|Remove-PSSession|Export-ModuleMember|New-PSDrive|Remove-PSDrive|" +
			"Set-PSRepository|New-ScheduledTaskAction|New-ScheduledTaskTrigger|New-ScheduledTaskSettingsSet|New-ScheduledTaskPrincipal|man|help|ps|gps|gcm|gsv|gp", "", does()},
	}
}

// invokeBlocks runs the script blocks among the arguments with those in -ArgumentList.
func (v *invocation) invokeBlocks() []word {
	out := []word{}
	for _, block := range v.values("-ScriptBlock") {
		if block.object != nil && block.object.block != nil {
			out = append(out, v.shell.invoke(block.object.block, plainArguments(v.values("-ArgumentList")), v.input)...)
		} else {
			out = append(out, v.shell.script(block.withoutText(), nil, nil)...)
		}
	}
	return out
}

func selectObject(v *invocation) {
	properties := v.values("-Property -ExpandProperty")
	if v.output = v.input; v.has("-First -Last -Skip -SkipLast -Index") {
		v.output = some(v.input)
	}
	if len(properties) == 0 || properties[0].text == "*" {
		return
	}
	items := v.output
	v.output = []word{}
	for _, item := range items {
		var shown []word
		for _, name := range properties {
			shown = append(shown, v.shell.property(item, strings.ToLower(name.text)))
		}
		if len(shown) > 1 {
			shown = []word{v.join(shown, "").withoutText()}
		}
		v.output = append(v.output, shown...)
	}
}

func whereObject(v *invocation) {
	// The patterns that a test looks for tell whether the lines or variables that it keeps may be secrets.
	outer := v.shell.patterns
	v.shell.patterns = nil
	v.runBlocks()
	patterns := v.shell.patterns
	if v.shell.patterns = outer; v.has("-Like -Match -EQ") {
		patterns = v.values("-Value")
	}
	if v.output = some(v.input); v.stdin.isPrivate() && len(patterns) > 0 && !slices.Contains(patterns, unresolved) {
		v.output = []word{v.shell.search(v.stdin, patterns, false)}
	}
}

func forEachObject(v *invocation) {
	if v.output = v.runBlocks(); len(v.blocks()) > 0 {
		return
	}
	for _, item := range v.input {
		if name := strings.ToLower(v.value("-Process").text); name == "delete" {
			v.remove(item, false)
		} else {
			v.output = append(v.output, v.shell.property(item, name))
		}
	}
}

// asJSON writes the entries of a hash table, as far as they are known, for the rules that look at a request's body.
func (s *session) asJSON(table word) word {
	if table.object == nil || len(table.object.keys) == 0 {
		return table.withoutText()
	}
	var members []word
	for i, key := range table.object.keys {
		value := s.join(table.object.values[i], ",")
		if !listed("true false", value.text) {
			value.text = `"` + value.text + `"`
		}
		members = append(members, value.withText(`"`+key+`":`+value.text))
	}
	return table.withText("{" + s.join(members, ",").text + "}")
}

func newObject(v *invocation) {
	if v.has("-ComObject") {
		v.out.object = &object{class: "__comobject"}
	} else if v.has("-Property") {
		v.out = v.value("-Property")
	} else {
		v.output = v.shell.construct(className(v.operand(0).text), v.values("-ArgumentList"))
	}
}
