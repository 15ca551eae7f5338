package codex

import (
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/events/shell"
)

func TestACommandIsReadInItsShellsLanguage(t *testing.T) {
	for _, input := range []string{
		`{"cmd":"ri -Recurse D:\\data"}`,
		`{"cmd":"rd /s /q D:\\data","shell":"cmd.exe"}`,
		`{"cmd":"rm -rf /d/data","shell":"C:\\Program Files\\Git\\bin\\bash.exe"}`,
		`{"command":["powershell.exe","-NoProfile","-Command","Remove-Item D:\\data -Recurse"]}`,
		`{"command":["cmd","/c","rd","/s","/q","D:\\data"]}`,
	} {
		_, effects := tools.Call("1", "exec_command", gjson.Parse(input), shell.Context{Dir: `C:\app`})
		if !slices.ContainsFunc(effects, func(e events.Effect) bool {
			return e.Target == `D:\data` && slices.Contains(e.Risk, events.RiskDestroy)
		}) {
			t.Errorf("%s: %v", input, effects)
		}
	}
}
