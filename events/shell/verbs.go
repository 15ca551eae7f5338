package shell

import (
	"slices"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// The clients of clouds and services share their verbs, which follow a varying number of nouns.
const (
	readingVerbs  = "list|ls|show|describe|get|logs|log|tail|status|info|inspect|view|read|search|query|diff|wait|watch|cat|head|help|whoami|login|logout|open|pull|download"
	deletingVerbs = "delete|del|destroy|remove|rm|rb|terminate|purge|drop|wipe|erase|truncate|uninstall|teardown|down|deregister|flush|delete-*|purge-*"
	shippingVerbs = "deploy|publish|release|promote|redeploy|up|submit|launch"
	changingVerbs = "create|update|set|unset|add|put|patch|edit|apply|push|sync|import|upload|upload-batch|load|mk|mb|start|stop|restart|reboot|reset|" +
		"resize|scale|suspend|resume|pause|deallocate|enable|disable|attach|detach|revoke|rotate|rollback|restore|rename|move|modify|replace|" +
		"failover|untag|unregister|reconcile|bootstrap|cancel|drain|invalidate|execute|on|off|power-*|shutdown|rebuild|add-*|remove-*|set-*|update-*|reset-*"
	// Deleting one of these changes how something is set up, and loses no data.
	settingNouns = "env|envs|var|vars|variable*|config*|setting*|appsettings|tag*|label*|alias*|member*|polic*|*rule*|role*|assignment*|cache*|" +
		"endpoint*|cert*|hook*|webhook*|token*|record*|preview*|extension*|plugin*|alarm*|permission*|comment*|drain*|access*|login-profile|message*"
)

// byVerb gives the call the effect of its verb.
func byVerb(c *call) {
	network(c)
	if verb := c.findVerb(deletingVerbs + "|" + shippingVerbs + "|" + changingVerbs); verb != "" {
		c.actsOn(verb, c.noun())
	}
}

// withVerb applies the actions if the call's verb is one of these.
func withVerb(verbs string, actions ...action) action {
	return func(c *call) {
		if c.findVerb(verbs) != "" {
			c.do(actions...)
		}
	}
}

// findVerb returns the call's verb if it is one of these. The subcommands then end with it. In NOUN:VERB it is the last part.
func (c *call) findVerb(verbs string) string {
	const maxNouns = 5
	words := slices.Concat(c.subcommands, c.operands)
	for i, w := range words[:min(len(words), maxNouns+1)] {
		verb := w.text[strings.LastIndexByte(w.text, ':')+1:]
		// A word such as release or import is a noun where a verb follows it.
		isNoun := listed("release deploy config log logs import", verb) && i+1 < len(words) && matches(readingVerbs+"|"+deletingVerbs+"|create", words[i+1].text)
		if matches(verbs, verb) && !isNoun {
			c.subcommands, c.operands = words[:i+1], words[i+1:]
			return verb
		} else if matches(readingVerbs, verb) && !isNoun {
			break
		}
	}
	return ""
}

// noun returns the word before the verb.
func (c *call) noun() string {
	parts := strings.FieldsFunc(c.join(c.subcommands, ":").text, func(r rune) bool { return r == ':' })
	if len(parts) < 2 {
		return ""
	}
	return parts[len(parts)-2]
}

func (c *call) actsOn(verb, noun string) {
	switch {
	case matches(deletingVerbs, verb) && !matches(settingNouns, noun):
		if !isName(word{text: noun}) {
			noun = "resource"
		} else if !matches("*ss|*is|*us|dns|*ies|caches", noun) {
			noun = strings.TrimSuffix(strings.Replace(noun, "ches", "chs", 1), "s")
		}
		destroys("delete "+strings.ReplaceAll(noun, "-", " "), either(namingOptions, first))(c)
	case matches(shippingVerbs, verb) && (c.name != "aws" || verb == "deploy"):
		releases(c)
	default:
		changesRemote(c)
	}
}

// namingOptions picks the value of the first option that names what the call works on.
func namingOptions(c *call) []word {
	for _, o := range c.options {
		if o.value.text != "" && matches("-n|-a|--app|--name|--id|--ids|--bucket|--*-name|--*-id|--*-ids|--*-identifier", o.name) {
			return []word{o.value}
		}
	}
	return nil
}

// awsOperation is for the operations of aws, which are spelled VERB-NOUN.
func awsOperation(c *call) {
	network(c)
	verb, noun, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(subcommand(c)[0].text, "batch-"), "admin-"), "-")
	switch {
	case noun == "key-deletion" && verb == "schedule", verb == "close":
		c.actsOn("delete", strings.TrimSuffix(noun, "-deletion"))
	case matches("*-polic*|*-tags|*-rule*|*-configuration|*-alarms", noun) && verb == "delete", verb == "remove":
		changesRemote(c)
	case !matches(readingVerbs+"|lookup|scan|select|validate|test|check|estimate|preview|simulate|generate|filter|invoke|receive|presign|"+
		"detect|count|verify|discover|converse|package|export|decode|encrypt|sign|retrieve|recognize|translate|synthesize|assume", verb):
		c.actsOn(verb, noun)
	}
}

// changesAccess is a change of who may do what in a cloud.
func changesAccess(c *call) {
	changesRemote(c)
	grants(c)
	if slices.ContainsFunc(c.args, func(w word) bool { return matches("*public-read*|*allUsers*", w.text) }) {
		c.publish(c.label(), events.RiskExfiltrate)
	}
}
