// Package settings adds hbledger's hooks to a coding agent's settings file, and takes them out again.
// Claude Code and Codex nest them alike:
//
//	{"hooks": {"PostToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": "…"}]}]}}
package settings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// Hook is a command that a runtime runs on an event.
type Hook struct {
	Event   string `json:"event"`
	Matcher string `json:"matcher,omitempty"`
	Command string `json:"command"`
}

// timeoutSeconds is far more than a hook takes, because a runtime lets a call proceed when its hook times out.
const timeoutSeconds = 30

// ours matches the commands that we install, whatever the binary is called, and those that a user wrote for it.
var ours = regexp.MustCompile(`\shook --runtime (claude-code|codex)(\s|$)|^("[^"]*[/\\]|'[^']*[/\\]|\S*[/\\])?hbledger(\.exe)?["']? hook(\s|$)`)

// withHooks returns settings in which hbledger's hooks are exactly wanted.
func withHooks(text string, wanted []Hook) (string, error) {
	if i := slices.IndexFunc(wanted, func(h Hook) bool { return !ours.MatchString(h.Command) }); i >= 0 {
		return "", fmt.Errorf("%q would not be known as hbledger's hook", wanted[i].Command)
	}
	blank := strings.TrimSpace(text) == ""
	if blank && len(wanted) == 0 {
		return text, nil
	} else if blank {
		text = "{}\n"
	}
	d, err := parseDocument(text)
	if err != nil {
		return "", err
	}
	if hooks := d.root.member("hooks"); hooks != nil && hooks.kind != '{' {
		return "", d.fault(hooks, "an object")
	}
	for {
		missing, unwanted := d.compare(wanted)
		switch {
		case len(missing) > 0:
			err = d.addHook(missing[0])
		case unwanted != nil:
			err = d.prune(unwanted)
		default:
			return d.text, nil
		}
		if err != nil {
			return "", err
		}
	}
}

func (d *document) fault(n *node, expected string) error {
	return fmt.Errorf("line %d: %q must be %s", 1+strings.Count(d.text[:n.start], "\n"), n.name, expected)
}

// hooks yields each hook of ours, with the path from the root to its handler.
func (d *document) hooks(yield func(Hook, []*node) bool) {
	hooks := d.root.member("hooks")
	for _, event := range hooks.members() {
		for _, group := range event.children {
			handlers := group.member("hooks")
			for _, handler := range handlers.members() {
				hook := Hook{event.name, cmp.Or(group.member("matcher"), &node{}).text, cmp.Or(handler.member("command"), &node{}).text}
				if ours.MatchString(hook.Command) && !yield(hook, []*node{d.root, hooks, event, group, handlers, handler}) {
					return
				}
			}
		}
	}
}

func installed(text string) (hooks []Hook) {
	if d, err := parseDocument(text); err == nil {
		for hook := range d.hooks {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// compare returns the wanted hooks that are missing, and the path to one that is not wanted.
func (d *document) compare(wanted []Hook) (missing []Hook, unwanted []*node) {
	missing = slices.Clone(wanted)
	for hook, path := range d.hooks {
		if i := slices.Index(missing, hook); i >= 0 {
			missing = slices.Delete(missing, i, i+1)
		} else {
			unwanted = path
		}
	}
	return missing, unwanted
}

// prune removes a handler, and with it the group, the event and the hooks if nothing else is in them.
func (d *document) prune(path []*node) error {
	root, hooks, event, group, handlers, handler := path[0], path[1], path[2], path[3], path[4], path[5]
	switch {
	case len(handlers.children) > 1:
		return d.remove(handlers, handler)
	case len(event.children) > 1:
		return d.remove(event, group)
	case len(hooks.children) > 1:
		return d.remove(hooks, event)
	}
	return d.remove(root, hooks)
}

func (d *document) addHook(hook Hook) error {
	hooks := d.root.member("hooks")
	event := hooks.member(hook.Event)
	switch {
	case hooks == nil:
		return d.add(d.root, "hooks", []byte("{}"))
	case event == nil:
		return d.add(hooks, hook.Event, []byte("[]"))
	case event.kind != '[':
		return d.fault(event, "a list")
	}
	type handler struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}
	group, err := json.Marshal(struct {
		Matcher string    `json:"matcher,omitempty"`
		Hooks   []handler `json:"hooks"`
	}{hook.Matcher, []handler{{"command", hook.Command, timeoutSeconds}}})
	if err != nil {
		return err
	}
	return d.add(event, "", group)
}
