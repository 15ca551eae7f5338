package redact

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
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
	`I didn't expect mysql -p§ to work, but it's fine`,
}

func TestSecretsInTheirPlaces(t *testing.T) {
	for _, place := range places {
		for _, secret := range []string{"hunter2", "correcthorse", "Zq8_x-T.4+w!", "wJal/rXUtn+FEMI7K9="} {
			text, want := strings.ReplaceAll(place, "§", secret), strings.ReplaceAll(place, "§", maskText)
			if strings.Contains(place, "nats://") && strings.Contains(secret, "/") {
				continue // that is a host and a path
			}
			if got := Text(text); got != want {
				t.Errorf("Text(%s)\n got %s\nwant %s", text, got, want)
			}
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
		{`TOKEN="§$(rm -rf x)"`, `abc`},
		{"echo '" + begin + "§" + end + "' > key", "\n" + body + "\n" + body + "\n"},
		{`{"k":"` + begin + "§" + end + `"}`, `\n` + body + `\n`},
		{"echo '" + begin + "§", "\n" + body},
	} {
		text, want := strings.ReplaceAll(c.place, "§", c.secret), strings.ReplaceAll(c.place, "§", maskText)
		if got := Text(text); got != want {
			t.Errorf("Text(%s)\n got %s\nwant %s", text, got, want)
		}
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

func FuzzText(f *testing.F) {
	for _, text := range append(places, ordinary...) {
		f.Add(text)
	}
	f.Add("cat <<EOF\nbody\nEOF")
	f.Add(`sh -c "echo a\\ 'b' $c | tee f"; printf $'d' "e" >g`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, once := range []string{Text(text), Command(text)} {
			if twice := Text(once); twice != once {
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
