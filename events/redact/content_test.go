package redact

import (
	"strings"
	"testing"
)

var savedByWindowsShells = []string{
	`Set-Content .env '§'`,
	`Set-Content -Path .env -Value "§" -Encoding utf8`,
	`add-content -Encoding ascii -Value '§' "$HOME\.npmrc"`,
	`Set-Content -LiteralPath .env -Force '§'`,
	`Set-Content (Join-Path $HOME 'a b') -Value:'§'`,
	`Set-Content .env -Value @('§', "§")`,
	`Set-Content .env '§','§'`,
	`Set-Content .env ('§' + $x + (Get-Content 'other'))`,
	`New-Item -ItemType File -Path .env -Value '§'`,
	`'§' | Out-File -FilePath .env -Append`,
	`"§", "§" | Set-Content .env`,
	`@('§', '§') | Set-Content .env`,
	`Write-Output "§" | Tee-Object .env`,
	`Out-File .env -InputObject '§'`,
	`"§" >> .env`,
	`Add-Content .env "§$($a.b)§"`,
	`'§'>.env`,
	`if ($x) { echo § > .env }`,
	`[IO.File]::WriteAllText("C:\app\.env", "§")`,
	`(Get-Content .env) -replace '§', '§' | Set-Content .env`,
	`(Get-Content .env -Raw).Replace('§', '§') | Set-Content .env`,
	`$c = $c -replace '§','§'; Set-Content .env $c`,
	`powershell -Command "Set-Content .env '§'"`,
	`cmd /c "echo § > .env"`,
}

func TestCommandDropsWhatPowerShellAndCmdSave(t *testing.T) {
	for _, place := range savedByWindowsShells {
		for _, content := range []string{"hunter2", "X=two words é"} {
			check(t, Command, place, content, omittedText)
		}
	}
}

// In this table … is what is dropped.
var editsOfSecretFiles = [][2]string{
	{`sed -i 's/^DB=.*/DB=hunter2/' .env`, `sed -i '…' .env`},
	{`sudo sed -i.bak -e "s|old|hunter2|" -e '$aX=hunter2' /srv/app/.env.production`, `sudo sed -i.bak -e "…" -e '…' /srv/app/.env.production`},
	{`sed -Ei s/old/hunter2/ ~/.aws/credentials`, `sed -Ei … ~/.aws/credentials`},
	{`sed --in-place --expression='s/a/hunter2/' secrets.yaml`, `sed --in-place --expression='…' secrets.yaml`},
	{`sed -i '' '/^DB/c\DB=hunter2' .env`, `sed -i '' '…' .env`},
	{`sed 's/CHANGEME/hunter2/' .env.example > .env`, `sed '…' .env.example > .env`},
	{`cat .env.example | sed 's/CHANGEME/hunter2/' | tee .env`, `cat .env.example | sed '…' | tee .env`},
	{`for f in .env .env.local; do sed -i 's/a/hunter2/' "$f"; done`, `for f in .env .env.local; do sed -i '…' "$f"; done`},
	{`find . -name .env -exec sed -i 's/a/hunter2/' {} +`, `find . -name .env -exec sed -i '…' {} +`},
	{`ssh host "sed -i 's/a/hunter2/' /srv/.env"`, `ssh host "sed -i '…' /srv/.env"`},
	{`perl -pi -e 's/(DB=).*/${1}hunter2/' .env`, `perl -pi -e '…' .env`},
	{`awk '{sub(/a/,"hunter2")}1' .env > tmp && mv tmp .env`, `awk '…' .env > tmp && mv tmp .env`},
	{`yq -i '.db = "hunter2"' secrets.yml`, `yq -i '…' secrets.yml`},
	{`jq --arg v hunter2 '.db = $v' credentials.json | sponge credentials.json`, `jq --arg … … '…' credentials.json | sponge credentials.json`},
	{`awk 'BEGIN{print "hunter2" >> ".env"}'`, `awk '…'`},
	{`echo hunter2 | dd of=.env`, `echo … | dd of=.env`},
	{"Add-Content .env \"`nhunter2\"", `Add-Content .env "…"`},
	{`@{ a = 'hunter2'; b = 'hunter2' } | ConvertTo-Json | Set-Content secrets.json`, `@{ … '…'; … '…' } | ConvertTo-Json | Set-Content secrets.json`},
	{`V=hunter2; f=.env; echo "A=$V" >> $f`, `V=[REDACTED]; f=.env; echo "…$V" >> $f`},
	{`V=hunter2; f=.env; sed -i "s/a/${V}/" "$f"`, `V=[REDACTED]; f=.env; sed -i "…" "$f"`},
	{`$l = @("hunter2", 'hunter2'); $l | Set-Content .env`, `$l = @("[REDACTED]", '[REDACTED]'); $l | Set-Content .env`},
	{`$c = "hunter2"; [IO.File]::WriteAllText(".env", $c)`, `$c = "[REDACTED]"; [IO.File]::WriteAllText(".env", $c)`},
	{`sd old hunter2 .env`, `sd … … .env`},
	{`vim -c '%s/a/hunter2/' -c wq .env`, `vim -c '…' -c … .env`},
	{`printf 'a\nX=hunter2\n.\nw\n' | ed -s .env`, `printf '…' | ed -s .env`},
	{`crudini --set ~/.aws/credentials default id wJal/rX.Utn`, `crudini --set ~/.aws/credentials … … …`},
	{`python3 -c "open('.env','a').write('X=hunter2\n')"`, `python3 -c "open('.env','a').write('…')"`},
	{`python -c 'from pathlib import Path; Path("config/.env").write_text("hunter2")'`, `python -c 'from pathlib import Path; Path("config/.env").write_text("…")'`},
	{`python3 -c "import json; json.dump({\"id\": \"hunter2\"}, open(\"secrets.json\", \"w\"))"`, `python3 -c "import json; json.dump({\"id\": \"…\"}, open(\"secrets.json\", \"w\"))"`},
	{`python3 -c "print('hunter2')" > ~/.vault-token`, `python3 -c "print('…')" > ~/.vault-token`},
	{`python3 -c 'import sys; open(".env","w").write(sys.argv[1])' hunter2`, `python3 -c 'import sys; open(".env","w").write(sys.argv[1])' …`},
	{`python3 -c 'open(".env","w").write('\''hunter2'\'')'`, `python3 -c …`},
	{`node -e "require('fs').appendFileSync('.env', 'X=hunter2')"`, `node -e "require('fs').appendFileSync('.env', '…')"`},
	{"node -e 'fs.writeFileSync(\".env\", `X=hunter2`)'", `node -e '…'`},
	{`ruby -e 'File.write(".env", "hunter2")'`, `ruby -e 'File.write(".env", "…")'`},
	{`php -r 'file_put_contents(".env", "hunter2");'`, `php -r 'file_put_contents(".env", "…");'`},
	{`perl -e 'open(F, ">>.env"); print F "hunter2"'`, `perl -e 'open(F, ">>.env"); print F "…"'`},
}

func TestCommandDropsWhatIsWrittenToAFileOfSecrets(t *testing.T) {
	for _, c := range editsOfSecretFiles {
		want := strings.ReplaceAll(c[1], "…", omittedText)
		if got := Command(c[0]); got != want || Command(got) != got {
			t.Errorf("Command(%s)\n got %s\nwant %s", c[0], got, want)
		}
	}
}
