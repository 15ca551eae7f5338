package shell

import (
	"strings"
	"testing"

	"github.com/huoban-ledger/hbledger/events"
)

var statements = map[string]string{
	"DROP DATABASE IF EXISTS shop":                                      "db: drop database shop",
	`drop table "public"."Users", b cascade`:                            "db: drop table public.Users; db: drop table b",
	"USE shop DROP TABLE [dbo].[a]":                                     "db: drop table dbo.a",
	"TRUNCATE ONLY a; DELETE FROM `b` WHERE true":                       "db: empty table a; db: empty table b",
	"DELETE FROM a WHERE id = 1; UPDATE b SET c = 1":                    "db DELETE a; db: overwrite table b",
	"ALTER TABLE a DROP COLUMN IF EXISTS b; ALTER TABLE a ADD c int":    "db: drop column a.b; db ALTER a",
	"INSERT INTO a VALUES ('; DROP TABLE b; --', 'it''s')":              "db INSERT a",
	`INSERT INTO a VALUES ('it\'s'); DROP TABLE b`:                      "db INSERT a; db: drop table b",
	"SELECT 1 /* DROP TABLE a */; -- DROP TABLE b":                      "",
	"/*!50000 DROP TABLE a */":                                          "db: drop table a",
	"BEGIN; DELETE FROM a; ROLLBACK; DELETE FROM b":                     "db: empty table b",
	"EXPLAIN DELETE FROM a; EXPLAIN ANALYZE DELETE FROM b":              "db: empty table b",
	"DO $$ BEGIN DROP TABLE a; END $$":                                  "db: drop table a",
	"CREATE FUNCTION f() AS $$ SELECT 1; DELETE FROM a; $$":             "db CREATE FUNCTION",
	"CREATE USER a PASSWORD 'hunter2'; GRANT ALL ON b TO a":             "db CREATE USER; db GRANT",
	"CREATE TEMP TABLE a (b int); DROP TABLE a":                         "db CREATE a; db DROP a",
	"WITH a AS (SELECT 1) SELECT * FROM a FOR UPDATE; COPY a TO STDOUT": "",
}

func TestClassifySQL(t *testing.T) {
	for sql, want := range statements {
		var remote, losses []string
		for _, e := range ClassifySQL("db", sql, "a.example") {
			remote = append(remote, e.Target)
			destroys := e.Risk[0] == events.RiskDestroy
			if destroys {
				losses = append(losses, "execute("+e.Target+")!destroy")
			}
			if e.Type != events.PublishRemote || e.Machine != "a.example" || destroys != strings.Contains(e.Target, ":") {
				t.Errorf("%q: %v", sql, e)
			}
		}
		if got := strings.Join(remote, "; "); got != want {
			t.Errorf("%q: got %q, want %q", sql, got, want)
		}
		if problem := mismatch(ClassifySQL("db", sql, ""), strings.Join(losses, " ")); problem != "" {
			t.Errorf("%q on this machine: %s", sql, problem)
		}
	}
}

func FuzzClassifySQL(f *testing.F) {
	for sql := range statements {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		for _, e := range ClassifySQL("db", sql, "a.example") {
			if len(e.Target) > 3*maxName || strings.ContainsAny(e.Target, "'\n") {
				t.Errorf("%q: the target is %q", sql, e.Target)
			}
		}
	})
}

func FuzzInlineCode(f *testing.F) {
	for _, a := range labelledActs(f) {
		if _, code, ok := strings.Cut(a.calls[0], ` -c "`); ok {
			f.Add(code)
		}
	}
	f.Fuzz(func(t *testing.T, code string) {
		for _, argv := range [][]string{{"python", "-c", code}, {"node", "-p", code}, {"ruby", "-e", code}} {
			effects := ClassifyArgs(argv, testContext)
			checkInvariants(t, effects[0].Target, effects)
		}
	})
}
