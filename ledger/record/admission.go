package record

import (
	"errors"
	"fmt"
	"strings"

	"github.com/huoban-ledger/hbledger/events"
)

// CodeInvalidAct rejects an act that does not fit the ledger that it arrives in.
const CodeInvalidAct events.Code = "invalidAct"

// Admission is what an event's bytes and its sender decide by themselves. The ledger adds the two checks that need
// its history: that only a runtime begins a run, and that no other bytes hold the event's identity.
type Admission struct {
	// Event holds only what could be read of the identity if Rejection is set.
	Event events.Event
	// Run is the full name of the run that the record joins, and empty if it names none.
	Run       string
	Rejection *events.Error
}

// Admit judges one event of a message.
func Admit(sender events.Sender, raw []byte) Admission {
	event, err := events.Parse(raw)
	admission := Admission{Event: event}
	if run := sender.Run(event.Subject); event.Subject != "" && isFullName(run) {
		admission.Run = run
	}
	switch {
	case err != nil:
		admission.Rejection, _ = errors.AsType[*events.Error](err)
	case !sender.Role.MaySend(event.Type):
		admission.Reject(events.CodeNotPermitted, fmt.Sprintf("the role %s may not send %s", sender.Role, event.Type))
	case admission.Run == "":
		admission.RejectUnknownRun()
	}
	return admission
}

// Reject turns an admitted event into a rejected one.
func (a *Admission) Reject(code events.Code, message string) {
	a.Event, a.Rejection = identityOnly(a.Event), &events.Error{Code: code, Message: message}
}

// RejectUnknownRun takes the event out of the run that it names, which does not exist. An earlier rejection stands.
func (a *Admission) RejectUnknownRun() {
	if a.Run = ""; a.Rejection == nil {
		a.Reject(events.CodeUnknownRun, fmt.Sprintf("there is no run %q; give its full name, <runtime>/<subject>", a.Event.Subject))
	}
}

// isFullName also keeps senders out of the reserved chains.
func isFullName(run string) bool { return strings.Contains(run, "/") }
