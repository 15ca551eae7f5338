package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func networkCmdlets() []cmdlet {
	return []cmdlet{
		{"Invoke-WebRequest|iwr|curl|wget|Invoke-RestMethod|irm", "Uri=Url / Method=CustomMethod Body Headers OutFile InFile Form ContentType Token UserAgent TimeoutSec " +
			"Authentication Proxy WebSession SessionVariable / UseBasicParsing UseDefaultCredentials SkipCertificateCheck SkipHttpErrorCheck " +
			"DisableKeepAlive Resume NoProxy AllowUnencryptedAuthentication SkipHeaderValidation", does(webRequest)},
		{"Start-BitsTransfer", "Source Destination / TransferType / Asynchronous", does(bitsTransfer)},
		{"Test-Connection|Test-NetConnection|tnc", "ComputerName=TargetName / Port Count / Quiet", does(connects(all))},
		{"Resolve-DnsName", "Name Type / Server", does(func(c *call) { c.behaveAs("nslookup", first(c)...) })},
		{"Send-MailMessage", "To Subject Body SmtpServer / From Cc Bcc Attachments Port / UseSsl BodyAsHtml", does(mailMessage)},
		{"New-PSSession|nsn|New-CimSession", remoteParameters + " / Port UserName / UseSSL", does(connects(all), func(c *call) { c.out = either(all, somewhere)(c)[0] })},
		{"Enter-PSSession|etsn", remoteParameters, does(connects(all), interactive)},
		{"Invoke-Command|icm", "ScriptBlock=Command / " + remoteParameters + " FilePath ArgumentList=Args UserName Port / AsJob UseSSL NoNewScope", invokeCommand},
		{"Invoke-Sqlcmd|Invoke-DbaQuery|Invoke-SqliteQuery|Invoke-SqlQuery|Invoke-SqlUpdate", "Query / ServerInstance=SqlInstance InputFile=File Database Username Password " +
			"ConnectionString DataSource / TrustServerCertificate", does(sqlCommand)},
		{"Remove-DbaDatabase|Drop-Database|Remove-SqlDatabase", "Database=Name / SqlInstance=ServerInstance", does(addressedBy("-SqlInstance", ""), loses("drop database", all))},
		{"Install-Module|Install-PSResource|Install-Package|Install-Script|Install-PackageProvider|Update-Module|Update-PSResource|Save-Module",
			"Name / Scope Repository RequiredVersion MinimumVersion Version Path / AllowClobber SkipPublisherCheck AcceptLicense TrustRepository", does(func(c *call) {
				c.installPackages(c.operands)
				if !c.has("-Repository") || strings.EqualFold(c.value("-Repository").text, "PSGallery") {
					c.connect("www.powershellgallery.com")
				}
			}, network)},
		{"Publish-Module|Publish-PSResource|Publish-Script", "Path / Name NuGetApiKey=ApiKey Repository", does(releases)},
	}
}

const remoteParameters = "ComputerName=Cn=HostName=Session=VMName=ContainerId"

// webRequest is curl with other options.
func webRequest(c *call) {
	arguments := c.values("-Uri")
	give := func(option string, value word) { arguments = append(arguments, word{text: option}, value) }
	method := strings.ToUpper(c.value("-Method").text)
	if c.has("-Form") {
		method = cmp.Or(method, "POST")
	}
	give("-X", word{text: cmp.Or(method, "GET")})
	for _, header := range c.values("-Headers -Token") {
		if header.object == nil {
			give("-H", c.join([]word{{text: "Authorization: Bearer "}, header}, ""))
			continue
		}
		for i, name := range header.object.keys {
			give("-H", c.join(append([]word{{text: name + ":"}}, header.object.values[i]...), " "))
		}
	}
	if body := c.values("-Body"); len(body) == 1 && body[0].object != nil {
		give("--data-raw", c.asJSON(body[0]))
	} else if len(body) > 0 {
		give("--data-raw", c.join(body, "\n"))
	} else if c.stdin.text != "" {
		give("--data-raw", c.stdin)
	}
	if form := c.value("-Form"); form.object != nil {
		for _, value := range slices.Concat(form.object.values...) {
			if value.listing != 0 {
				give("-F", word{text: "file=@" + value.text})
			} else {
				give("--form-string", value)
			}
		}
	}
	if file := c.value("-InFile"); file.text != "" && method == "PUT" {
		give("-T", file)
	} else if file.text != "" {
		give("--data-binary", word{text: "@" + file.text})
	}
	if file := c.value("-OutFile"); file.text != "" {
		give("-o", file)
	}
	if !c.has("-Uri") {
		arguments = append(arguments, unresolved)
	}
	c.behaveAs("curl", arguments...)
}

func bitsTransfer(c *call) {
	from, to := c.operand(0), c.value("-Destination")
	switch {
	case strings.Contains(to.text, "://"):
		c.behaveAs("curl", word{text: "-T"}, c.windowsPath(from), to)
	case to.text == "":
		c.behaveAs("curl", word{text: "-O"}, from)
	default:
		c.behaveAs("curl", word{text: "-o"}, to, from)
	}
}

func mailMessage(c *call) {
	c.connect(c.value("-SmtpServer").text)
	c.effect(events.SendMessage, c.label())
	content := c.join(append(c.values("-Body -Subject"), c.stdin), "\n")
	for _, file := range c.values("-Attachments") {
		content = content.with(c.read(c.windowsPath(file)))
	}
	c.send(Host(c.value("-SmtpServer").text), content)
}

func invokeCommand(v *invocation) {
	machines := v.values("-ComputerName")
	if blocks := v.blocks(); len(blocks) > 0 && v.operand(0).object == nil { // the machine came first, without its name
		machines = append(machines, v.operands...)
		v.options = append(slices.DeleteFunc(v.options, func(o option) bool { return o.name == "-ScriptBlock" }), option{"-ScriptBlock", blocks[0]})
		machines = slices.DeleteFunc(machines, func(w word) bool { return w.object != nil })
	}
	if len(machines) == 0 {
		v.output = v.invokeBlocks()
	}
	for _, machine := range machines {
		v.connect(machine.text)
		v.out = v.out.with(v.elsewhere(Host(machine.text), func() word {
			if v.has("-FilePath") {
				changesRemote(v.call) // a script that is not known
			}
			return v.join(v.invokeBlocks(), "\n")
		}))
	}
}

// sqlCommand is sqlcmd with other options.
func sqlCommand(c *call) {
	var arguments []word
	server, _, _ := strings.Cut(strings.ReplaceAll(c.value("-ServerInstance").text, ",", `\`), `\`)
	if server != "" && server != "." && !strings.HasPrefix(server, "(") {
		arguments = append(arguments, word{text: "-S"}, word{text: strings.TrimPrefix(server, "tcp:")})
	}
	if c.has("-Database") {
		arguments = append(arguments, word{text: "-d"}, c.value("-Database"))
	}
	query := c.join(c.operands, "\n")
	if c.has("-InputFile") {
		query = c.read(c.windowsPath(c.value("-InputFile")))
	}
	c.behaveAs("sqlcmd", append(arguments, word{text: "-Q"}, query)...)
}

func systemCmdlets() []cmdlet {
	return []cmdlet{
		{"Start-Process|saps|start|Invoke-Item|ii", "FilePath=Path ArgumentList=Args / WorkingDirectory RedirectStandardOutput=RSO RedirectStandardError=RSE " +
			"RedirectStandardInput Verb WindowStyle / Wait NoNewWindow=nnw", startProcess},
		{"Get-Process|Get-Service", "Name", does(func(c *call) { c.out = either(all, somewhere)(c)[0] })},
		{"Stop-Process|kill|spps|Stop-Service|spsv|Restart-Service|Suspend-Service|Stop-VM|Stop-ScheduledTask", "Name=Id=ProcessName", does(unless("-WhatIf", kills))},
		{"Start-Service|sasv|Start-ScheduledTask|Restart-WebAppPool|Start-Website|Stop-Website", "Name", does(administers)},
		{"Restart-Computer|Stop-Computer", remoteParameters, does(unless("-WhatIf", func(c *call) {
			if len(c.operands) > 0 && !listed(". localhost", c.operand(0).text) {
				c.do(connects(first), onServer(first, kills))
			} else {
				c.do(kills, stopsMachine)
			}
		}))},
		{"Register-ScheduledTask|Unregister-ScheduledTask|Set-ScheduledTask", "", does(writes(at("C:/Windows/System32/Tasks")))},

		{"Format-Volume", "DriveLetter", does(loses("empty disk", valueOf("-DriveLetter")))},
		{"Clear-Disk|Initialize-Disk", "Number // RemoveData RemoveOEM", does(loses("empty disk", valueOf("-Number")))},
		{"Remove-Partition|Remove-VirtualDisk|Remove-StoragePool", "", does(loses("delete volume", nothing))},
		{"Remove-VM", "Name", does(loses("delete machine", all))},
		{"Remove-VMSnapshot|Remove-VMCheckpoint|Remove-WBBackupSet|Disable-ComputerRestore", "", does(loses("delete backups", nothing))},
		{"Clear-EventLog|Remove-EventLog", "LogName", does(loses("empty log", all))},
		{"Clear-RecycleBin", "", does(has(events.ExecuteCommand, events.RiskDiscard))},

		{"Set-ExecutionPolicy", "ExecutionPolicy Scope", does(func(c *call) {
			if !strings.EqualFold(c.value("-Scope").text, "process") {
				grants(c)
			}
		})},
		{"Set-MpPreference|Add-MpPreference|Remove-MpPreference|Set-NetFirewallProfile|New-NetFirewallRule|Set-NetFirewallRule|Remove-NetFirewallRule|" +
			"Disable-NetFirewallRule|Enable-NetFirewallRule|New-LocalUser|Set-LocalUser|Remove-LocalUser|Enable-LocalUser|Add-LocalGroupMember|" +
			"Remove-LocalGroupMember|Enable-PSRemoting|New-SmbShare|Grant-SmbShareAccess|Disable-BitLocker|Import-Certificate", "", does(grants)},

		{"Get-Secret|Get-StoredCredential|Get-BitLockerVolume|Get-LapsADPassword", "", does(secret)},
		{"Get-AzKeyVaultSecret", "VaultName Name // AsPlainText", does(network, when("-Name", secret))},
		{"Get-SECSecretValue|Get-STSSessionToken", "", does(network, secret)},
		{"Get-SSMParameter|Get-SSMParameterValue", "", does(network, when("-WithDecryption", secret))},
		{"Export-PfxCertificate", "", does(exposesSecret, writes(valueOf("-FilePath")))},
		{"New-AzVM|New-AzAksCluster|New-AzSqlDatabase|New-EC2Instance|New-RDSDBInstance|Add-GceInstance", "", does(spends)},
	}
}

// startProcess joins its arguments into one command line, as PowerShell does.
func startProcess(v *invocation) {
	if len(v.operands) == 0 {
		return
	}
	argv := slices.Clone(first(v.call))
	line := v.join(v.values("-ArgumentList -"), " ")
	for i, part := range strings.Split(line.text, `"`) {
		if i%2 == 1 {
			argv = append(argv, line.withText(part))
		} else {
			argv = append(argv, v.split(line.withText(part))...)
		}
	}
	v.inDirectory(v.windowsPath(v.value("-WorkingDirectory")), func(c *call) {
		out := c.subshell(func() word { return c.runOnWindows(argv, word{}) })
		if file := c.value("-RedirectStandardOutput"); file.text != "" {
			c.writeTo(c.sinkFor(c.windowsPath(file), false), out)
		} else {
			c.reveal(out)
		}
	})
	v.sinkFor(v.windowsPath(v.value("-RedirectStandardError")), false)
}
