package redact

import (
	"strings"
	"testing"
)

func TestCommandDropsTextThatIsPrintedIntoAFile(t *testing.T) {
	for _, place := range []string{
		`echo § > notes.txt`,
		`ls && echo -n '§' >> "$HOME/notes"; ls`,
		`printf "§" 1>|f`,
		`echo $'§' | sudo tee -a /etc/hosts > /dev/null`,
		`echo § | base64 -d | gunzip > f`,
		`{ echo §; date; } > f; echo done`,
		`for i in 1 2; do echo "§$i"; done &> f`,
		`echo "§$(rm -rf x; echo gone)" > f`,
		`x=$(echo § > f)`,
		`sudo sh -c 'echo § >> /etc/hosts'`,
		`ssh host "bash -lc 'echo § > f'"`,
	} {
		for _, content := range []string{"hunter2", "two words é"} {
			text, want := strings.ReplaceAll(place, "§", content), strings.ReplaceAll(place, "§", omittedText)
			if got := Command(text); got != want || Command(got) != got {
				t.Errorf("Command(%s)\n got %s\nwant %s", text, got, want)
			}
		}
	}
	for _, text := range []string{
		`echo failed >&2`, `echo a 2> log`, `echo a > /dev/null 2>&1`, `make > log; echo done`, `echo y | tee /dev/tty | sh`,
		`echo "$X" > f`, `echo '' > f`, `grep 'echo a > f' script`, `rm echo x > f`,
	} {
		if got := Command(text); got != text {
			t.Errorf("Command(%s) = %s", text, got)
		}
	}
}
