package apiv1

import (
	"errors"
	"fmt"
)

// The kinds of error that the API gives a status of their own. Any other error is the server's fault.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrNotFound = errors.New("not found")
	ErrConflict = errors.New("conflict")
	// ErrUnavailable says that a message got no receipts. It may be in the ledger all the same, and is safe to send again.
	ErrUnavailable = errors.New("the ledger cannot take events now")
	// ErrRateLimited says that a sender is past its rate. Such an error is also an [ErrUnavailable].
	ErrRateLimited = errors.New("the sender is past its rate limit")
)

// requestError is of one of those kinds, which its message does not repeat.
type requestError struct {
	kind, cause error
}

func (e *requestError) Error() string   { return e.cause.Error() }
func (e *requestError) Unwrap() []error { return []error{e.kind, e.cause} }

// Invalid returns an [ErrInvalid] with this message.
func Invalid(format string, args ...any) error {
	return &requestError{ErrInvalid, fmt.Errorf(format, args...)}
}

// NotFound returns an [ErrNotFound] with this message.
func NotFound(format string, args ...any) error {
	return &requestError{ErrNotFound, fmt.Errorf(format, args...)}
}

// Conflict returns an [ErrConflict] with this message.
func Conflict(format string, args ...any) error {
	return &requestError{ErrConflict, fmt.Errorf(format, args...)}
}
