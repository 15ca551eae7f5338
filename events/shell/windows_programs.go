package shell

import (
	"encoding/base64"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

func windowsRules() []rule {
	return []rule{
		on("powershell|pwsh|cmd", foreignShell).singleDash(),
	}
}

// foreignShell is for PowerShell and cmd, whose languages are not read.
func foreignShell(c *call) {
	text := strings.ToLower(c.join(c.args, " ").text)
	if matches("*iex*|*invoke-expression*", text) && matches("*http://*|*https://*", text) {
		network(c)
		c.runDownload()
	} else if !c.has("-File -file") {
		c.unknown(c.name + " code")
	}
}

// DecodePowerShell returns the script in the value of PowerShell's -EncodedCommand, which is UTF-16 in base64.
func DecodePowerShell(encoded string) (script string, ok bool) {
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(raw) == 0 {
		return "", false
	}
	raw, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(raw)
	return string(raw), err == nil
}

// HoldsSecret reports whether a file of this name holds credentials.
func HoldsSecret(path string) bool { return (&session{place: place{home: "~"}}).holdsSecret(path) }
