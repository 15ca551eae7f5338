# TestManual runs this file, then PAGE.sh (or just `seed` if there is none), and then each statement of the page that
# calls hbledger, in one shell and an empty home. A statement must exit with 0, and print what a console block shows,
# where … stands for any text. A mention within a sentence is run too, unless it only names a command or still has a
# PLACEHOLDER; those are checked against the commands and flags.
#
# `serve`, `--serve` and `--follow` go on in the background, on free loopback ports. A set-up has these commands:
#
#   replace OLD NEW       replaces text in the page's statements from now on
#   exits STATUS REGEXP   statements that match must end with STATUS
#   stop                  interrupts all that runs in the background
#   certificate CERT KEY  writes a certificate for loopback that is its own authority
#   receiver              starts a server that takes any request, and prints its URL
#   witness NAME          starts a witness, writes NAME.vkey, and prints its URL
#   nats-server CONFIG    starts a NATS server, and prints its URL

export COSIGN_PASSWORD='a password'
samples=$CHECKOUT/cmd/hbledger/testdata/manual

# before STATEMENT is called ahead of each of the page's statements. A set-up may define it anew.
before() { :; }

# seed makes a ledger with the runs docs-42, first-run and release-7, of which the last awaits a decision.
seed() {
  cp "$samples/runs.jsonl" .
  hbledger ingest runs.jsonl
}

# field NAME prints the first text of that name in indented JSON.
field() { sed -n "s/^ *\"$1\": \"\([^\"]*\)\".*/\1/p" | sed -n 1p; }

# transcripts gives both agents a past.
transcripts() {
  mkdir -p .claude/projects/shop .codex/sessions
  cp "$CHECKOUT/testdata/examples/fix-deploy.jsonl" .claude/projects/shop
  cp "$CHECKOUT/testdata/examples/typo.jsonl" .codex/sessions
}

# Stand-ins for programs that the pages pipe into.
jq() { field "${2#.}"; }
age() { cat; }
