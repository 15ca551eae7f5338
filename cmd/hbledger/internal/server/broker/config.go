package broker

import (
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/huoban-ledger/hbledger/events"
)

// Login is a sender, and the bcrypt hash of its token.
type Login struct {
	events.Sender
	Bcrypt string
}

// WriteAccounts writes the part of an external server's configuration that gives each sender the same account, with the
// same imports, as the embedded one does. It holds hashes, and no password.
func WriteAccounts(w io.Writer, secret []byte, logins []Login) error {
	var text, senders strings.Builder
	exports := map[string]*strings.Builder{ledgerAccount: {}, alertsAccount: {}}
	for _, login := range logins {
		imports := ""
		for _, i := range importsOf(login.Sender) {
			kind, response := "service", ""
			switch i.Kind {
			case feedImport:
				kind = "stream"
			case streamedImport:
				response = ", response_type: stream"
			}
			fmt.Fprintf(exports[i.Account], "      {%s: %q, accounts: [%q]%s}\n", kind, i.Subject, accountOf(login.Sender), response)
			imports += fmt.Sprintf("      {%s: {account: %q, subject: %q}}\n", kind, i.Account, i.Subject)
		}
		fmt.Fprintf(&senders, "  %q {\n    users: [{user: %q, password: %q}]\n    imports: [\n%s    ]\n  }\n", accountOf(login.Sender), login.Name, login.Bcrypt, imports)
	}
	fmt.Fprintf(&text, "# Written by `hbledger cluster config`. Write it again when a sender is added or revoked, and reload\n# the servers twice: an account that is new gets its imports only at the second reload.\nmax_payload: %d\n", maxPayload)
	text.WriteString("# Spelled so that it adds to the server's own jetstream block: the same spelling would replace that.\njetSTREAM {sync_interval: always}\naccounts {\n")
	for _, account := range []string{ledgerAccount, alertsAccount} {
		user, password := serviceUser(secret, account)
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost) // it is random, so more work protects nothing
		if err != nil {
			return err
		}
		fmt.Fprintf(&text, "  %q {\n    jetstream: enabled\n    users: [{user: %q, password: %q}]\n    exports: [\n%s    ]\n  }\n", account, user, hash, exports[account])
	}
	_, err := io.WriteString(w, text.String()+senders.String()+"}\n")
	return err
}
