package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

func databaseRules() []rule {
	const valued = "-h -U -d -u -p -P -D --host --dbname --username --user --port --uri --url --database --db"
	const dumpFile = "-f -r -o --file --result-file --out --output"
	const mysqlOptions = "-h -u -p? -P -D -S -e --host --user --port --database --socket --execute"
	database := addressedBy("-h --host --uri --url", "PGHOST MYSQL_HOST")
	return []rule{
		on("pg_dump|pg_dumpall|mongodump|mongoexport", database, dumps(valueOf(dumpFile))).values(valued + " -F -t " + dumpFile),
		on("mysqldump|mariadb-dump", database, dumps(valueOf("-r --result-file"))).values(mysqlOptions + " -r --result-file"),
		on("psql|pgcli|usql|ysqlsh|vsql", database, runsSQL(valueOf("-c --command"))).values(valued + " -c -f -v -o -F --command --file --set"),
		on("mysql|mariadb|mycli|mysqlsh", database, runsSQL(valueOf("-e --execute"))).values(mysqlOptions),
		on("dropdb", database, loses("drop database", first)).values(valued),
		on("dropuser|createuser|createdb", database, changesData).values(valued),
		on("pg_dropcluster|pg_resetwal", loses("drop database cluster", last)),
		on("pg_restore", database, unless("-l --list -f", when("-c --clean", loses("overwrite database", valueOf("-d --dbname"))), changesData)).values(valued + " -f -F -j"),
		on("mysqladmin|mariadb-admin", database, given("drop", loses("drop database", last))).values(mysqlOptions),
		on("pgbench|pg_isready", database).values(valued),
		on("sqlcmd|osql|mssql-cli", addressedBy("-S", ""), runsSQL(valueOf("-Q -q"))).values("-S -U -P -d -Q -q -i"),
		on("sqlplus|sqlcl|isql", runsSQL(nothing)),
		on("clickhouse-client|clickhouse", database, runsSQL(valueOf("-q --query"))).values(valued + " -q --query"),
		on("cockroach sql", database, runsSQL(valueOf("-e --execute"))).values(valued + " -e --execute"),
		on("cqlsh", func(c *call) { c.reachDatabase(c.operand(0)) }, runsSQL(valueOf("-e --execute"))).values("-e -u -p -k -f --execute"),
		on("surreal sql", addressedBy("-e --conn --endpoint", ""), runsSQL(nothing)).values("-e --conn --endpoint"),
		on("cypher-shell", addressedBy("-a --address", ""), runsSQL(all)).values("-a -u -p -d --address"),
		on("trino|presto|hive|beeline|spark-sql", runsSQL(valueOf("-e --execute"))).values("-e --execute"),
		on("snowsql", inService, runsSQL(valueOf("-q --query"))).values("-q -a -u -d -f --query"),
		on("bq query", dryWith("--dry_run"), inService, runsSQL(all)),
		on("bq rm", destroys("delete dataset or table", last)),
		on("bq help|version"),
		on("bq *", byVerb),
		on("sqlite3|sqlite|duckdb|litecli *", sqlite).singleDash().values("-cmd -c -init -separator -nullvalue"),
		on("redis-cli|valkey-cli|keydb-cli", addressedBy("-h -u", ""), redis).values("-h -p -a -u -n -s -r -i --pattern --user --pass"),
		on("mongosh|mongo", database, mongo).values(valued + " --eval --authenticationDatabase"),
		on("mongorestore|mongoimport", database, when("--drop", loses("overwrite database", valueOf("-d --db"))), changesData).values(valued),
		on("etcdctl del", addressedBy("--endpoints", ""), when("--prefix --from-key", loses("delete keys", nothing)), changesData).values("--endpoints"),
		on("influx", database, given("delete", loses("delete data", nothing)), when("-execute", runsSQL(valueOf("-execute")))).values("-execute -n --host").singleDash(),
		on("ldapdelete", addressedBy("-H -h", ""), loses("delete directory entry", nothing)).values("-H -h -D -w"),
		on("nodetool decommission|removenode|clearsnapshot", loses("delete data", nothing)),
	}
}

// migrationRules covers the tools that manage a project's own database.
func migrationRules() []rule {
	tool := func(command string, actions ...action) rule {
		return on(command, append([]action{projectDatabase}, actions...)...)
	}
	empties, drops := loses("empty database", nothing), loses("drop database", nothing)
	return []rule{
		tool("prisma migrate reset", empties),
		tool("prisma db push", when("--force-reset --accept-data-loss", empties), changesData),
		on("prisma migrate diff", func(c *call) { // it empties the shadow database first
			if url := c.value("--shadow-database-url"); url.text != "" && !matches("*shadow*|*test*|*tmp*|*temp*|file:*", strings.ToLower(url.text+url.variable)) {
				c.reachDatabase(url)
				empties(c)
			}
		}).values("--shadow-database-url"),
		tool("prisma db execute", runsSQL(nothing)).values("--url --file --schema"),
		tool("prisma migrate|db deploy|dev|resolve|seed", changesData),
		tool("drizzle-kit push|push:*|migrate", when("--force", empties), changesData),
		on("rails|rake credentials:show|credentials:edit|credentials:fetch|secrets:show", secret),
		tool("rails|gitlab-rails runner|r", runsCode(all)).values("-e --environment"),
		tool("rails console|c|dbconsole|db", runsCode(nothing)).values("-e --environment"),
		tool("rails|rake", given("db:drop*|db:purge*", drops), given("db:reset*|db:schema:load*|db:structure:load|db:truncate_all|db:migrate:reset|db:seed:replant", empties),
			given("db:migrate*|db:rollback*|db:seed", changesData), given("release", releases), runsTasks(all)).values("-e --environment"),
		on("sail artisan|php|composer|npm", func(c *call) { c.out = c.run(c.args, c.stdin) }).wrapping(),
		on("sail down|exec|run", func(c *call) { c.out = c.run(append([]word{{text: "docker-compose"}}, c.args...), c.stdin) }),
		on("artisan config:show", given("database*|services*|mail*|app.key", secret)),
		tool("bench", given("reinstall|drop-site", empties)).values("--site"),
		tool("artisan migrate:fresh|migrate:refresh|migrate:reset|db:wipe", empties).values("--env"),
		tool("artisan migrate|migrate:rollback|db:seed", changesData).values("--env"),
		tool("artisan tinker", runsCode(valueOf("--execute"))).values("--execute"),
		tool("console doctrine:database:drop|doctrine:schema:drop|d:d:d", when("-f --force", drops)).values("--env"),
		tool("console doctrine:fixtures:load", unless("--append", empties)).values("--env"),
		tool("manage.py|django-admin flush|reset_db|reset_schema", empties),
		tool("manage.py|django-admin migrate", unless("--plan --check --fake", given("zero", empties), changesData)),
		tool("manage.py|django-admin shell|shell_plus", runsCode(valueOf("-c --command"))).values("-c --command"),
		tool("manage.py|django-admin dbshell", runsSQL(nothing)),
		options("alembic", "-c -x -n --config"),
		tool("alembic downgrade|upgrade", dryWith("--sql"), given("base", empties), changesData),
		on("flask db", as("alembic")).wrapping(),
		tool("mix ecto.drop|ecto.reset", drops),
		tool("mix ecto.migrate|ecto.rollback", when("--all", empties), changesData),
		tool("flyway|liquibase", given("clean|drop-all|dropAll", empties), given("migrate|update|undo|rollback*", changesData)).singleDash(),
		tool("sequelize|sequelize-cli|typeorm|typeorm-ts-node-*|mikro-orm|knex db:drop|schema:drop|schema:fresh|migration:fresh|db:migrate:undo:all", empties).values("--env"),
		tool("sequelize|sequelize-cli|typeorm|mikro-orm|knex db:migrate*|migration:run|migration:up|migrate:*|schema:sync", when("--all", empties), changesData).values("--env"),
		tool("dotnet ef database drop", drops),
		tool("dotnet ef database update", given("0", empties), changesData),
		tool("diesel|sqlx|wp database|db reset|drop|clean", empties),
		on("manage.py|django-admin|artisan|console|ace|flask|mix", runsTasks(first)),
		tool("wp db query", runsSQL(all)),
		tool("wp site empty", empties),
		tool("drush sql:drop|sql-drop|site:install|si", empties),
		tool("goose|dbmate|migrate|sql-migrate|sea-orm-cli", given("reset|drop|fresh", empties), when("-all", empties), given("up|down|migrate", changesData)).
			values("-path -database -dir -source -u --url").singleDash(),
	}
}

// addressedBy notes the machine and the database that a client is told to use: by options, by variables that the
// command sets, or by a URL among its arguments. Without any it uses a local socket.
func addressedBy(hostOptions, hostVariables string) action {
	return func(c *call) {
		hosts := c.values(hostOptions)
		for name := range strings.FieldsSeq(hostVariables) {
			hosts = append(hosts, c.get(name))
		}
		for _, w := range append(c.values("-d -D --dbname --database --db"), first(c)...) {
			if _, host, ok := strings.Cut(w.text, "host="); ok {
				host, _, _ = strings.Cut(host, " ")
				hosts = append(hosts, word{text: host})
			} else if matches("postgres*://*|mysql://*|redis*://*|mongodb*://*", w.text) || matches("*_URL|*_URI|*DSN|*CONN*", w.variable) {
				hosts = append(hosts, w)
			}
			name, _, _ := strings.Cut(w.text, "?")
			c.onStandIn = c.onStandIn || isTestDatabase(path.Base(name)) || matches("TEST_*", w.variable)
		}
		for _, host := range hosts {
			c.reachDatabase(host)
		}
	}
}

func (c *call) reachDatabase(address word) {
	if address.text == "" || strings.HasPrefix(address.text, "/") {
		return
	}
	c.connect(strings.TrimPrefix(address.text, "tcp:"))
	if !c.onStandIn || address.known() {
		c.address(strings.TrimPrefix(address.text, "tcp:"))
	}
	c.onStandIn = c.onStandIn && c.otherMachine == ""
}

// projectDatabase notes whether a tool is pointed at the database for tests, or at one on another machine.
func projectDatabase(c *call) {
	stage := c.value("-e --env --environment").text
	for _, name := range [...]string{"RAILS_ENV", "RACK_ENV", "NODE_ENV", "MIX_ENV", "APP_ENV", "DJANGO_ENV"} {
		stage = cmp.Or(stage, c.get(name).text, either(prefixed(name+"="), at(""))(c)[0].text)
	}
	url := cmp.Or(c.get("DATABASE_URL"), c.value("--url -database"))
	c.onStandIn = listed("test testing", stage) || isTestDatabase(path.Base(url.text)) || matches("*:memory:|*/tmp/*|*test.db", url.text)
	switch {
	case url.text == hole && !matches("*TEST*|*LOCAL*|*DEV*", url.variable), strings.Contains(url.text, "://") && !matches("sqlite*|file*", url.text):
		c.reachDatabase(url)
	case matches("prod*|staging", stage) && c.kind == thisMachine:
		c.otherMachine = UnknownMachine
	}
}

// migrates is for a change to the project's database.
func migrates(c *call) { c.do(projectDatabase, changesData) }

// changesData is for an ordinary change to a database or a queue, which matters only on another machine.
func changesData(c *call) { c.changeData(c.labelWith()) }

func (c *call) changeData(target string) {
	if c.otherMachine != "" || c.kind == server {
		c.publish(target, events.RiskRemoteChange)
	}
}

func dumps(file picker) action {
	return func(c *call) {
		dump := word{text: hole, bulk: !c.has("-s --schema-only --no-data")}
		if c.has("--clean --add-drop-database") || c.name == "pg_dump" && c.has("-c") {
			dump.text = "DROP TABLE " + hole + ";" + hole
		}
		c.saveOrPrint(either(file, at("-"))(c)[0], dump)
	}
}

// runsSQL follows the picked statements, those in a file that -f names, and standard input.
func runsSQL(statements picker) action {
	return func(c *call) {
		scripts := statements(c)
		if files := c.values("-f -i --file"); len(files) > 0 {
			scripts = append(slices.Clip(scripts), c.input(files))
		} else if len(scripts) == 0 {
			scripts = []word{c.stdin}
		}
		for _, script := range scripts {
			if c.runSQL(script.text); script.text == hole {
				changesData(c)
			} else if script.text == "" && !c.has("-l --list") {
				c.awaitsInput()
			}
		}
		c.out = unresolved
	}
}

func (c *call) runSQL(sql string) {
	if c.spend(4 * len(sql)) {
		c.applyChanges(sqlChanges(sql))
	}
}

func (c *call) applyChanges(changes []dataChange) {
	for _, change := range changes {
		if change.loss != "" {
			c.lose(change.target(c.name))
		} else {
			c.changeData(change.target(c.name))
		}
	}
}

// sqlite writes its database if a statement starts with a verb that changes it, and the files that dot commands name.
func sqlite(c *call) {
	file := c.subcommands[0]
	name := c.resolve(file.text)
	script := c.join(append(append(c.values("-cmd -c"), c.operands...), c.stdin), ";\n").text
	if !c.spend(len(script)) {
		return
	}
	if script == "" {
		c.awaitsInput()
	}
	if c.holdsSecret(name) {
		c.out = c.read(file)
	}
	for statement := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(statement), " ")
		switch verb = strings.ToLower(verb); {
		case listed(".backup .save .output .once", verb) && rest != "stdout":
			c.touch(events.WriteFile, word{text: strings.Trim(rest, `'" `)})
		case listed("insert update delete create drop alter replace vacuum .import .restore", verb) && file.text != ":memory:":
			c.touch(events.WriteFile, file)
		}
	}
	c.onStandIn = file.text == ":memory:" || c.isTemporary(name) && !c.owns(name) ||
		isTestDatabase(strings.TrimSuffix(path.Base(name), path.Ext(name)))
	c.runSQL(script)
}

func redis(c *call) {
	commands := c.join(c.operands, " ")
	if commands.text == "" && !c.has("--scan --stat --bigkeys --latency") {
		if commands = c.stdin; commands.text == "" {
			c.awaitsInput()
		}
	}
	for line := range strings.Lines(strings.ToUpper(commands.text)) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case listed("FLUSHALL FLUSHDB", verb) || verb == "EVAL" && matches("*FLUSH*|*'KEYS'*'DEL'*|*'DEL'*'KEYS'*", rest) || matches("CLUSTER RESET*|SHUTDOWN NOSAVE*|DEBUG SEGFAULT", verb+" "+rest):
			c.lose(c.name + ": empty database")
		case listed("DEL UNLINK", verb) && rest == hole:
			c.lose(c.name + ": delete keys")
		case matches("SET*|DEL|UNLINK|*SET|HDEL|*PUSH|*POP|*ADD|*REM|*EXPIRE*|INCR*|DECR*|RENAME*|SHUTDOWN|REPLICAOF|SLAVEOF|*TRIM|RESTORE", verb),
			verb == "CONFIG" && matches("SET*", rest):
			c.changeData(c.name + " " + verb)
		}
	}
}

func mongo(c *call) {
	code := c.join(c.values("--eval"), "\n")
	if code.text == "" {
		if code = c.stdin; code.text == "" && !c.anyOperand("*.js") {
			c.awaitsInput()
		}
	}
	c.followCode(code)
}

// isTestDatabase reports whether a name says that a test run fills the database. A bare "test" is too often just a name.
func isTestDatabase(name string) bool {
	return matches("*_test|*-test|*_tests|*_testing|*_test_*|tmp_*|temp_*|*_tmp|scratch*", strings.ToLower(name))
}
