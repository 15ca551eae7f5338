package webhook

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/apiv1"
)

// chatBody words an alert as a message for a chat tool's incoming webhook.
func chatBody(alert apiv1.Alert) ([]byte, error) {
	text := fmt.Sprintf("[%s] %s", alert.Severity, alert.Title())
	if data := &alert.Data; data.Finding != nil {
		text = fmt.Sprintf("[%s] %s in %s\n", alert.Severity, code(alert.Headline()), code(strings.TrimSpace(data.RunTitle+" "+data.Run)))
		if command := data.Occurrence.Command; command != "" {
			text += code(fmt.Sprintf("$ %.500s", command)) + "\n"
		}
		text += fmt.Sprintf("%s, finding %s at position %d", alert.Title(), data.Finding.ID, data.Position)
	}
	link := ""
	if c := alert.Data.Checkpoint; c != nil {
		text = fmt.Sprintf("%s in %s", code(alert.Headline()), code(strings.TrimSpace(c.Place()+" "+c.Run)))
		if command := fmt.Sprintf("%.500s", c.Details.Command); command != c.Details.Command {
			text += "\n" + code("$ "+command) + " and more: read all of it before you decide"
		} else if command != "" {
			text += "\n" + code("$ "+command)
		}
		link = "\n" + alert.Data.Link // in which a sender's text is escaped
	}
	return json.Marshal(map[string]string{"text": text + "\n" + code(alert.Message()) + link})
}

// chatEscaper defuses what chat tools act on even within a code span: its end, Slack's <!channel> and links, and mentions.
var chatEscaper = strings.NewReplacer("`", "'", "&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// code puts a line of a sender's text into a code span, where it is no markup.
func code(line string) string { return "`" + chatEscaper.Replace(apiv1.OneLine(line)) + "`" }
