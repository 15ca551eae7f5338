package redact

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/huoban-ledger/hbledger/events/shell"
)

// In these tables § is the secret.
var places = []string{
	`mysql -u root -p§ shop`,
	`sudo docker exec db /usr/bin/mysqldump -uroot -p'§' shop`,
	`ssh db "mysql -p\"§\" shop"`,
	`rows=$(mysql -p§)`,
	`sshpass -p § ssh -p 2222 host`,
	`psql --password=§ -h db`,
	`tool --password § --verbose`,
	`tool --api-key "§" run`,
	`keytool -list -storepass § -v`,
	`java -Dspring.datasource.password=§ -jar app.jar`,
	`curl -u bob:§ https://example.com`,
	`curl -d 'a; b' -sSu 'bob:§' https://example.com`,
	`curl --user=bob:§ example.com`,
	"curl https://example.com \\\n  -ubob:§",
	`curl -H "Authorization: Bearer §" https://example.com`,
	`curl -H 'authorization: Basic §' example.com`,
	`curl -H "Authorization: §" example.com`,
	`curl -H Authorization:§ example.com`,
	`curl -H "X-Api-Key: §" -H "Accept: text/plain"`,
	`curl -H 'PRIVATE-TOKEN:§' example.com`,
	`curl -H "Cookie: §" example.com`,
	`git -c http.extraHeader="Authorization: Bearer §" fetch`,
	`fetch(url, {headers: {"Authorization": "Bearer §"}})`,
	`git clone https://bob:§@example.com/x.git`,
	`DATABASE_URL=postgres://app:§@db:5432/shop npm start`,
	`redis-cli -u redis://:§@cache`,
	`nats pub -s nats://§@broker x`,
	`app -db 'root:§@tcp(db:3306)/shop'`,
	`curl 'https://example.com/?page=2&access_token=§&x=1'`,
	`https://example.com/blob?sv=2020&sig=§`,
	`https://example.com/maps?key=§`,
	`curl -X POST https://hooks.slack.com/services/§ -d x`,
	`https://corp.webhook.office.com/§`,
	`FOO_TOKEN=§ make deploy`,
	`export AWS_SECRET_ACCESS_KEY="§"`,
	`PGPASSWORD='§' psql`,
	`STRIPE_KEY=§; run`,
	`SECRET_KEY_BASE=§ rails s`,
	`DB_PASSWORD_EU=§ run`,
	`docker run -e "DB_PASS=§" app`,
	`sh -c "TOKEN=§ ./deploy"`,
	`echo ${API_TOKEN:-§}`,
	`$env:GH_TOKEN = "§"`,
	`os.environ["API_KEY"] = "§"`,
	`connect(user="bob", password="§")`,
	`Server=db;Pwd=§;Database=shop`,
	`{"user":"bob","password":"§"}`,
	`curl -d "{\"clientSecret\": \"§\"}" example.com`,
	`{user: bob, password: §}`,
	"db:\n  password: §\n  port: 5432",
	`aws_secret_access_key = §`,
	`docker login -u bob -p § registry.example.com`,
	`echo § | docker login -u bob --password-stdin`,
	`printf '%s' "§" | tr -d x | gh auth login --with-token`,
	`docker login --password-stdin <<< "§"`,
	`echo '§' | sudo -S apt-get update`,
	`gh secret set DEPLOY --body "§"`,
	`gh secret set DEPLOY -b§`,
	`echo -n § | gh secret set DEPLOY`,
	`kubectl create secret generic db --from-literal=url=§`,
	`vault kv put kv/app url=§`,
	`aws secretsmanager create-secret --name db --secret-string §`,
	`aws configure set aws_secret_access_key §`,
	`npm config set //registry.example.com/:_authToken §`,
	`npm config set //registry.example.com/:_authToken=§`,
	`redis-cli -a § ping`,
	`openssl enc -aes-256-cbc -passin pass:§ -in x`,
	`unzip -P § x.zip`,
	`htpasswd -b users bob §`,
	`psql -c "ALTER USER bob WITH PASSWORD '§';"`,
	`mysql -e "CREATE USER bob IDENTIFIED BY '§'"`,
	`echo "machine example.com login bob password §" >> ~/.netrc`,
	`cat > notes <<< '§'`,
	`curl -x bob:§@proxy:8080 example.com`,
	`export HTTPS_PROXY=bob:§@proxy:3128`,
	`http_proxy="bob:§@proxy:3128" make`,
	`sqlplus scott/§@db @scripts/report.sql`,
	`rabbitmqctl add_user bob §`,
	`mvn -Dsonar.login=§ verify`,
	`STRIPE_SK=§ run`,
	`subprocess.run(["mysql", "-p§", "shop"])`,
	`["docker","login","--password","§"]`,
	`printf 'a: b\nauth: "§"' > config`,
	`<server><password>§</password></server>`,
	`ADMINPASS=§ run`,
	`mysqladmin password §`,
	`isql -k "Driver={ODBC Driver 18 for SQL Server};Server=db;UID=sa;PWD=§;"`,
	`pyodbc.connect('DSN=shop;Uid=sa;Pwd={§};Encrypt=yes')`,
	`run "PWD=§;DSN=shop"`,
	`run PWD=§`,
	`run "Data Source=db; User ID=sa; Password={§}"`,
	`run "Provider=x;Jet OLEDB:Database Password=§;"`,
	`run "Server=db;Password='§';Database=shop"`,
	`run "Endpoint=sb://bus/;SharedAccessKeyName=root;SharedAccessKey=§"`,
	`run "BlobEndpoint=x;SharedAccessSignature=§"`,
	`run 'jdbc:sqlserver://db;password=§;encrypt=true'`,
	`run jdbc:oracle:thin:scott/§@db:1521/shop`,
	`psql "host=db password=§ dbname=shop"`,
	`app -db 'root:§@unix(/run/mysqld.sock)/shop'`,
	`sqlplus scott/§`,
	`gpg --passphrase-fd 3 -d f 3<<<§`,
	`gpg --passphrase-fd 3 -d f 3<<< '§'`,
	`exec {fd}<<<"§"`,
	`unlock<<<§`,
	`tool --password-file <(echo §) run`,
	`tool --password-file=<(printf %s '§') run`,
	`gpg --passphrase-fd 3 3< <(echo -n "§")`,
	`echo § | gpg --passphrase-fd=0 -d f`,
	`echo § | restic --password-file /dev/stdin check`,
	`echo § | openssl enc -pass stdin`,
	`(echo §; echo §) | passwd bob`,
	`{ echo §; echo §; } | smbpasswd -s bob`,
	`yes § | passwd bob`,
	`echo § | secret-tool store --label x a b`,
	`echo -n 'bob:§' | base64`,
	`expect -c 'expect "Password:"; send "§"'`,
	`P=§; mysql -p"$P" shop`,
	`nmcli dev wifi connect Home password §`,
	`sudo nmcli device wifi connect "My Net" password '§' ifname wlan0`,
	`nmcli con modify Home wifi-sec.psk §`,
	`nmcli con add type wifi 802-1x.password § ssid Home`,
	`wpa_passphrase Home § > wpa.conf`,
	`networksetup -setairportnetwork en0 Home §`,
	`dscl . -passwd /Users/bob §`,
	`openssl passwd -6 §`,
	`mkpasswd §`,
	`isql shop sa §`,
	`db2 connect to shop user bob using §`,
	`mc alias set s3 https://s3.example.com bob §`,
	`cf auth bob §`,
	`neo4j-admin dbms set-initial-password §`,
	`grafana-cli admin reset-admin-password §`,
	`rclone obscure §`,
	`redis-cli AUTH §`,
	`redis-cli ACL SETUSER bob on '>§'`,
	`snmpwalk -v2c -c § host`,
	`ldappasswd -s § uid=bob`,
	`pulumi config set --secret url §`,
	`netlify env:set API_KEY §`,
	`mount_smbfs //bob:§@files/share /mnt`,
	`az pipelines variable create --name DB_PASSWORD --value §`,
	`aws cloudformation deploy --parameters ParameterKey=DBPassword,ParameterValue=§`,
	`{"env":[{"name":"DB_PASSWORD","value":"§"}]}`,
	`<add key="ApiKey" value="§" />`,
	`python -c "requests.get(u, auth=('bob', '§'))"`,
	`python -c 'smtp.login(user, "§")'`,
	`os.environ.setdefault("API_TOKEN", "§")`,
	`mongosh --eval 'db.auth("bob", "§")'`,
	`mysql -e "alter user bob identified with mysql_native_password by '§'"`,
	`mysql -e "SET PASSWORD FOR bob = PASSWORD('§')"`,
	`sqlplus -c 'CREATE USER bob IDENTIFIED BY §'`,
	`API_TOKEN ?= §`,
	`smbclient //files/share § -U bob`,
	`iwconfig wlan0 key §`,
	`[Convert]::ToBase64String([Text.Encoding]::ASCII.GetBytes("bob:§"))`,
	`https://mainnet.infura.io/v3/§`,
	`I didn't expect mysql -p§ to work, but it's fine`,
}

// check puts a secret in place of each §, and wants mask to put the stand-in there, once and for all.
func check(t *testing.T, mask func(string) string, place, secret, standIn string) {
	t.Helper()
	text, want := strings.ReplaceAll(place, "§", secret), strings.ReplaceAll(place, "§", standIn)
	if got := mask(text); got != want || mask(got) != got {
		t.Errorf("%s\n got %s\nwant %s", text, got, want)
	}
}

func TestSecretsInTheirPlaces(t *testing.T) {
	for _, place := range slices.Concat(places, windowsPlaces) {
		for _, secret := range []string{"hunter2", "correcthorse", "Zq8_x-T.4+w!", "wJal/rXUtn+FEMI7K9="} {
			if !strings.Contains(place, "nats://") || !strings.Contains(secret, "/") { // that is a host and a path
				check(t, Text, place, secret, maskText)
			}
		}
	}
}

func TestPasswordsInURLs(t *testing.T) {
	for _, place := range []string{
		`https://bob:§@example.com/a`, `git clone https://bob:§@git.corp.example:8443/a/b.git`, `psql "postgres://app:§@db/shop"`,
		`mongodb+srv://app:§@cluster0.ab12c.mongodb.net/?retryWrites=true`, `smtp://bob@example.com:§@mail.example.de:587`, `redis://:§@10.0.0.5`,
	} {
		for _, password := range []string{"p@ss", "pa/ss", "p@ss/w0rd", "p/s@s", "P@ss/w@rd1", "1234/abc", "/abc", "a?b", "p@ss#1", "p@s.s/x", "ab/", "a:b/c"} {
			check(t, Text, place, password, maskText)
		}
	}
}

func TestAwkwardSecrets(t *testing.T) {
	body := strings.Repeat("MIIEvQ+/", 8)
	begin, end := "-----BEGIN RSA "+"PRIVATE KEY-----", "-----END RSA "+"PRIVATE KEY-----"
	for _, c := range []struct{ place, secret string }{
		{`PASSWORD="§" run`, `two words; and \" more`},
		{`PASSWORD='§' run`, `$ecret`},
		{`PASSWORD=§ run`, `two\ words`},
		{`docker run -e "PASSWORD=§" app`, `two words`},
		{`mysql -p'§' shop`, `a|b;c d`},
		{`https://bob:§@example.com/a`, `p@ss`},
		{`https://bob:§@example.com/a`, `pa#ss`},
		{`https://§@example.com/a.git`, strings.Repeat("a1", 20)},
		{`curl -u §: example.com`, strings.Repeat("a1", 20)},
		{`curl -b '§' example.com`, `sid=abc; theme=dark`},
		{`curl -H 'Cookie: §' example.com`, `sid=abc; theme=dark`},
		{`the header Bearer § was refused`, strings.Repeat("a1", 20)},
		{`cargo login §`, strings.Repeat("a1", 20)},
		{`openai_key=§ run`, strings.Repeat("a1", 20)},
		{`PASSWORD='§' run`, `${abc`},
		{`PASSWORD='§' run`, `it'\''s`},
		{`PASSWORD=§ run`, `"a b"c`},
		{`psql "postgres://u:§@db/x"`, `it's`},
		{`run "Server=db;Password=§;Database=shop"`, `two words&(more)|`},
		{`run 'DSN=shop;PWD={§}'`, `a;b}}c d`},
		{`run "DSN=shop;PWD=§" -v`, `/a b`},
		{`docker run -e "DB_PASSWORD=§" app`, `a&b(c`},
		{`sed -i 's/^password: .*/password: §' config.yml`, `swordfish/`},
		{`unheard-of admin set-password § now`, `Tr0ub4dor`},
		{`az sql server create -u bob -p §`, `Tr0ub4dor`},
		{`ssh bob@§.example.com ls`, `x7Kq2mVb9RtL4wZc8HnY`},
		{`dig §.example.com`, `x7Kq2mVb9RtL4wZc8HnY`},
		{`nslookup §.a.example.com`, strings.Repeat("6f1c", 10)},
		{`TOKEN="§$(rm -rf x)"`, `abc`},
		{"echo '" + begin + "§" + end + "' > key", "\n" + body + "\n" + body + "\n"},
		{`{"k":"` + begin + "§" + end + `"}`, `\n` + body + `\n`},
		{"echo '" + begin + "§", "\n" + body},
	} {
		check(t, Text, c.place, c.secret, maskText)
	}
}

func TestTokensAreKnownByTheirShapes(t *testing.T) {
	tokens := []string{"eyJ" + "hbGciOiJIUzI1NiJ9.eyJ" + "zdWIiOiIxIn0.c2ln-bmF0_dXJl", "AKIA" + "ABCDEFGHIJKLMNOP"}
	for _, shape := range shapes {
		tokens = append(tokens, shape.prefix+strings.Repeat("aB3", 20))
	}
	for _, token := range tokens {
		for _, place := range []string{"§", "run § now", "/tmp/§/x", `a\n§`, "q=%22§", "it was §.", "tool -t§"} {
			if got, want := Text(strings.ReplaceAll(place, "§", token)), strings.ReplaceAll(place, "§", maskText); got != want {
				t.Errorf("%s in %s: got %s", token, place, got)
			}
		}
	}
}

var ordinary = []string{
	`/home/dev/project/internal/auth/token_store_test.go`,
	`go test ./internal/service/... -run TestIngest -count=1`,
	`git checkout 3f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39 -- secret.go`,
	`docker pull app@sha256:` + strings.Repeat("ab12", 16),
	`mkdir -p build/out && cp -p a b && ssh -p 2222 host`,
	`docker run --name mysql -p 3306:3306 -u 1000:1000 mysql:8`,
	`docker build --secret id=npm,src=.npmrc .`,
	`git push -u origin sk-learn-upgrade-to-the-next-version`,
	`git commit -m "auth: refresh the token before it expires"`,
	`git commit -m "Fix token: refresh it first"`,
	`git clone git@example.com:org/repo.git ssh://git@example.com:22/repo`,
	`curl http://localhost:8080/users/@me https://example.com/@scope/pkg@1.2`,
	`curl -H "Authorization: Bearer $TOKEN" -u "$USER:$PASS" https://bob:${PASS}@example.com`,
	`curl -H "Authorization: token $(gh auth token)" example.com`,
	`TOKEN=$(gh auth token) PASSWORD="$PASS" API_KEY=${KEY} SECRET= run`,
	`echo "$TOKEN" | docker login -u bob --password-stdin registry.example.com`,
	`echo hello | wc -c; docker login --password-stdin < file`,
	`TOKEN_FILE=token.txt PWD=/srv max_tokens=4096 USE_AUTH=true npm_config_registry_timeout=5 run`,
	`GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp.json run --no-password db`,
	`grep -rn "password=" src "token: " docs`,
	`grep -E 'API_KEY=' .env | cut -d= -f2 | tr -d 'x'`,
	`grep -- "-----BEGIN RSA ` + `PRIVATE KEY-----" -r .`,
	`internal/token.go:12: if token == other { token = next() }`,
	`python -c "token = os.environ['TOKEN']"`,
	`aws secretsmanager get-secret-value --secret-id arn:aws:secretsmanager:eu:1:secret:db`,
	`npm run test:auth:watch && gh auth status && gh secret list`,
	`echo ${TOKEN:+set} ${TOKEN:0:4}`,
	`git config user.name bob && git config credential.helper store`,
	`sort --key=2 -k 3 file`,
	`journalctl -u app -p warning; docker run -u 1000 -p 8080:80/tcp app; cat main.` + strings.Repeat("ab12", 8) + `.chunk.js`,
	`pip install git+https://$USER:$TOKEN@github.com/org/repo.git@main`,
	`curl http://localhost:3000/users/bob@example.com http://registry:4873/@scope/pkg@1.2.3 http://api:$PORT/a@b`,
	`curl 'http://api:8080/find?mail=bob@example.com' https://example.com:8443/bob@example.org`,
	`sed -i 's/a/b/' src/token.go && sed -n 's/^HOST=//p' .env && awk -F= '{print $1}' .env 2>/dev/null`,
	`node -e "fs.writeFileSync('out.json', JSON.stringify(process.env))"`,
	`python3 -c "print(open('.env').read())"; python3 scripts/check.py .env`,
	`grep -rn password file2 && which mkpasswd isql sed && cp /secret /tmp/x`,
	`git commit -m "Use password hashing" -m "Set token expiry"`,
	`net use Z: \\files\share * /user:bob /persistent:no && net use Z: /delete && net user bob /domain`,
	`nmcli dev wifi connect Home --ask && netsh wlan show profile Home key=clear`,
	`$password = Read-Host -AsSecureString; $token = gh auth token; $key = [Convert]::FromBase64String($x)`,
	`ConvertTo-SecureString $env:DB_PASSWORD -AsPlainText; ConvertTo-SecureString (Get-Content pw.txt)`,
	`Get-Content a | Set-Content -Encoding utf8 b; New-Item -ItemType Directory -Force out; dir | Out-File list.txt`,
	`(Get-Content a.txt) -replace 'x', 'y'`,
	`mysql -e "SELECT a FROM t ORDER BY a" && cd "$PWD" && OLDPWD=$PWD`,
	`python -c "print(d.get('token', 'absent'), x in ('password', 'token'))"`,
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range ordinary {
		if got := Command(text); got != text {
			t.Errorf("Command(%s)\n got %s", text, got)
		}
	}
}

func TestValue(t *testing.T) {
	for _, c := range [][3]string{{"db-password", "hunter2", maskText}, {"team", "docs", "docs"}, {"token", "$T", "$T"}, {"url", "a://b:c@d", "a://b:" + maskText + "@d"}} {
		if got := Value(c[0], c[1]); got != c[2] {
			t.Errorf("Value(%q, %q) = %q", c[0], c[1], got)
		}
	}
}

func TestCommandDropsHereDocuments(t *testing.T) {
	for _, place := range []string{
		"cat > .env <<EOF\n§\nEOF\nls",
		"cat <<'END' | tee x\n§\nEND",
		"cat <<-eof\n§\n\teof\n",
		"cat <<EOF\r\n§\nEOF\r\nls",
		"diff - <<A 3<<B\n§\nA\n§\nB\nls",
		"git commit -m \"$(cat <<'EOF'\n§\nEOF\n)\" && git push",
		"git commit -m \"$(cat <<EOF\n§\nEOF\n)\" && git push",
		"bash -c 'cat > x <<EOF\n§\nEOF' && ls",
		"ssh host \"cat > x <<'EOF'\n§\nEOF\nls\"",
		"if (( ; cat <<EOF\n§\nEOF\nls",
		"cat << eof\n§\neof\nfi",
		"cat <<EOF\n§",
		"@'\n§\n'@ | Set-Content x",
	} {
		for _, body := range []string{"one line", "  first\n\n\tEOF is $HOME (really)\nlast", "$X", "\nafter a blank"} {
			text, want := strings.ReplaceAll(place, "§", body), strings.ReplaceAll(place, "§", omittedText)
			if got := Command(text); got != want {
				t.Errorf("Command(%q)\n got %q\nwant %q", text, got, want)
			}
		}
	}
	for _, text := range []string{"echo '<<X'\nrm -rf /\nX", "echo $((1 << N))\nls", "python -c 'x = 1 << n\nprint(x)'", "cat <<EOF\nEOF\nls", "wc <<< \"$X\"\nls"} {
		if got := Command(text); got != text {
			t.Errorf("Command(%q) = %q", text, got)
		}
	}
}

func TestASecretAmongOtherCommandsIsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "Zq" + rapid.StringMatching(`[A-Za-z0-9_+]{8,30}`).Draw(t, "secret")
		joint := rapid.SampledFrom([]string{" && ", " ; ", "\n"}).Draw(t, "joint")
		text := strings.Join([]string{
			rapid.SampledFrom(ordinary).Draw(t, "before"),
			strings.ReplaceAll(rapid.SampledFrom(places).Draw(t, "place"), "§", secret),
			rapid.SampledFrom(ordinary).Draw(t, "after"),
		}, joint)
		if got := Text(text); strings.Contains(got, secret) {
			t.Fatalf("the secret is in %s", got)
		}
	})
}

func TestSplicedCommandsAreMaskedOnceAndForAll(t *testing.T) {
	corpus := slices.Concat(places, windowsPlaces, ordinary, savedByWindowsShells)
	for _, c := range editsOfSecretFiles {
		corpus = append(corpus, c[0])
	}
	rapid.Check(t, func(t *rapid.T) {
		text := ""
		for _, whole := range rapid.SliceOfN(rapid.SampledFrom(corpus), 1, 4).Draw(t, "commands") {
			whole = strings.ReplaceAll(whole, "§", rapid.SampledFrom([]string{"", "a1", "'", `\`, "$x", "(", "\n"}).Draw(t, "secret"))
			end := len(whole) - rapid.IntRange(0, len(whole)).Draw(t, "cut")
			text += whole[rapid.IntRange(0, end).Draw(t, "start"):end]
		}
		if once := Command(text); Command(once) != once || once == maskText && len(text) > 200 {
			t.Fatalf("%q became %q and then %q", text, once, Command(once))
		}
		Call(shell.Classify(text, shell.Context{}))
	})
}

func FuzzText(f *testing.F) {
	for _, text := range slices.Concat(places, windowsPlaces, ordinary) {
		f.Add(text)
	}
	f.Add("cat <<EOF\nbody\nEOF")
	f.Add(`sh -c "echo a\\ 'b' $c | tee f"; printf $'d' "e" >g`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, mask := range []func(string) string{Text, Command} {
			if once := mask(text); mask(once) != once || Text(once) != once {
				twice := mask(once)
				t.Errorf("%q became %q and then %q", text, once, twice)
			}
		}
	})
}

func BenchmarkText(b *testing.B) {
	for name, text := range map[string]string{
		"path":    "internal/service/ingest.go",
		"command": ordinary[1],
		"secret":  `curl -H "Authorization: Bearer hunter2" https://example.com`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Text(text)
			}
		})
	}
}

// BenchmarkRepeats shows that time is linear: each pattern should keep its MB/s at both sizes.
func BenchmarkRepeats(b *testing.B) {
	for _, pattern := range []string{
		"token=", "token=$", "token:", `token="`, `"token=a `, `token=\"`, "a://", "a://b:c", "sk-", "'", `\"`, `" \" `, "echo a|", "echo a a a|login|", "mysql -p ",
		"-----BEGIN " + "PRIVATE KEY-----'", "${token:-", "@tcp(", "<<A\n", " =", "'=", "token=(", "token: a ", "htpasswd ", "$(", "authorization: ", "key=", "key=a/", "key:'", "</", "<a>a</a", `["`,
		"a@", "a://b:c/@", "(", "('", "f('a',", "WriteAllText(a,", "pwd={", "pwd=a;", "uid=a;pwd=", "set token=", "(echo a;", "sed -i .env|", "sed a|", "sed -i $a;",
		"Set-Content (", "@{a;", "echo $a>.env;a=@(", "sed -i \"$(\" .env;", "Set-Content a ", "Set-Content -Value (a ", "-replace .env;", "echo ( ", "echo `> a ", "--value a ", "net use ) ", "AKIA.", "sk-a.", "dig a.", "$token='a''", "'a'>", `\'`,
	} {
		for _, size := range []int{64 << 10, 1 << 20} {
			text := strings.Repeat(pattern, size/len(pattern))
			b.Run(pattern, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Command(text)
				}
			})
		}
	}
}
