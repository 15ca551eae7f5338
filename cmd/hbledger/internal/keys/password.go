package keys

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"
)

// PasswordVariable is the environment variable that cosign takes a key's password from.
const PasswordVariable = "COSIGN_PASSWORD"

// Password returns the password of the named key, which may be empty but is never nil. Piped input is not read for
// it, since that may hold a command's events.
func Password(name string, confirm bool) ([]byte, error) {
	if password, set := os.LookupEnv(PasswordVariable); set {
		return []byte(password), nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, fmt.Errorf("%s needs a password, and there is no terminal to ask at; set %s", name, PasswordVariable)
	}
	password, err := prompt(fmt.Sprintf("Password for %s: ", name))
	if err != nil || !confirm {
		return password, err
	}
	again, err := prompt("The same again: ")
	if err == nil && !bytes.Equal(password, again) {
		err = errors.New("the two passwords differ")
	}
	return password, err
}

func prompt(question string) ([]byte, error) {
	fmt.Fprint(os.Stderr, question)
	defer fmt.Fprintln(os.Stderr)
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	return append([]byte{}, password...), err
}
