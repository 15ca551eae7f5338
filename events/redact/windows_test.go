package redact

import (
	"encoding/base64"
	"strings"
	"testing"
	"unicode/utf16"
)

// In these tables § is the secret.
var windowsPlaces = []string{
	`ConvertTo-SecureString '§' -AsPlainText -Force`,
	`ConvertTo-SecureString -AsPlainText -Force "§"`,
	`convertto-securestring -String § -AsPlainText -Force`,
	`ConvertTo-SecureString -String:'§' -AsPlainText`,
	`$p = ConvertTo-SecureString "§" -AsPlainText -Force`,
	`$password=ConvertTo-SecureString "§" -AsPlainText -Force`,
	`$c = New-Object PSCredential("bob", (ConvertTo-SecureString "§" -AsPlainText -Force))`,
	`New-LocalUser -Password (ConvertTo-SecureString '§' -AsPlainText -Force) -Name bob`,
	`'§' | ConvertTo-SecureString -AsPlainText -Force`,
	`$s = "§" | ConvertTo-SecureString -AsPlainText -Force`,
	`$s = ('§' | ConvertTo-SecureString -AsPlainText -Force)`,
	`$plain = '§'; $s = ConvertTo-SecureString $plain -AsPlainText -Force`,
	"ConvertTo-SecureString `\n  '§' -AsPlainText",
	`powershell -Command "ConvertTo-SecureString '§' -AsPlainText -Force"`,
	`"§" | docker login -u bob --password-stdin`,
	`Write-Output § | gh auth login --with-token`,
	`New-Object System.Net.NetworkCredential("bob", "§")`,
	`New-Object Net.NetworkCredential -ArgumentList 'bob', '§'`,
	`[Net.NetworkCredential]::new('bob','§')`,
	`[Environment]::SetEnvironmentVariable('API_KEY', '§', 'User')`,
	`$headers.Add("Authorization", "Bearer §")`,
	`irm https://example.com -Headers @{Authorization = "Bearer §"}`,
	`irm https://example.com -Headers @{ 'X-Api-Key' = '§'; Accept = 'text/plain' }`,
	`Set-Item Env:STRIPE_KEY §`,
	`Set-Item -Path Env:\GH_TOKEN -Value '§'`,
	`Set-Variable -Value '§' -Name password`,
	`Set-ItemProperty -Path HKLM:\Winlogon -Name DefaultPassword -Value §`,
	`Set-Secret deploy '§'`,
	`Invoke-Sqlcmd -Username sa -Password:'§'`,
	`Invoke-Sqlcmd -Password:§ -Username sa`,
	`${env:GH_TOKEN} = '§'`,
	`$Env:GH_TOKEN='§'`,
	`$token= '§'`,
	`[string]$apiKey = "§"`,
	`set API_TOKEN=§&& run`,
	`set "DB_PASSWORD=§" && run`,
	`SETX /M API_TOKEN "§"`,
	`net use Z: \\files\share § /user:bob`,
	`net use \\files\share /user:CORP\bob § /persistent:yes`,
	`NET.EXE USE * "\\files\my share" "§" /USER:bob`,
	`cmd /c "net use Z: \\files\share /user:bob §"`,
	`net user bob § /add`,
	`cmdkey /add:files /user:bob /pass:§`,
	`wmic /node:host /user:bob /password:"§" process list`,
	`schtasks /create /tn job /ru bob /rp § /tr job.exe`,
	`signtool sign /f cert.pfx /p § app.exe`,
	`xfreerdp /v:host /u:bob /p:§`,
	`PsExec.exe \\host -u bob -p § cmd`,
	`winrs -r:host -u:bob -p:§ dir`,
	`certutil -p § -importpfx cert.pfx`,
	`sc config app obj= bob password= §`,
	`reg add HKLM\Winlogon /v DefaultPassword /t REG_SZ /d § /f`,
	`netsh wlan set hostednetwork ssid=home key=§`,
	`rasdial office bob §`,
	`plink -pw § bob@host`,
	`dsadd user cn=bob -pwd § -mustchpwd yes`,
	`sqlpackage /Action:Publish /TargetPassword:§`,
	`SQLCMD -S db -U sa -P §`,
	`dotnet user-secrets set "Stripe:Key" "§"`,
}

func TestAwkwardSecretsOnWindows(t *testing.T) {
	for _, c := range []struct{ place, secret string }{
		{`$password = '§'`, `it''s a secret`},
		{`set DB_PASSWORD=§ & run`, `two words^&more`},
		{`set "DB_PASSWORD=§" & run`, `a&b|c`},
		{`ConvertTo-SecureString '§' -AsPlainText`, `-dash (and) space`},
		{`(ConvertTo-SecureString '§')`, `P@ss(w0rd`},
	} {
		check(t, Text, c.place, c.secret, maskText)
	}
}

func TestEncodedCommand(t *testing.T) {
	encode := func(script string) string {
		var raw []byte
		for _, unit := range utf16.Encode([]rune(script)) {
			raw = append(raw, byte(unit), byte(unit>>8))
		}
		return base64.StdEncoding.EncodeToString(raw)
	}
	for _, place := range []string{"powershell -EncodedCommand §", "pwsh -NoProfile -e §"} {
		check(t, Command, place, encode(`$env:GH_TOKEN = 'hunter2'`), maskText)
		if harmless := strings.ReplaceAll(place, "§", encode("Get-Date")); Command(harmless) != harmless {
			t.Errorf("%s became %s", harmless, Command(harmless))
		}
	}
}
