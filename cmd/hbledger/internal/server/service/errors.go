package service

import (
	"errors"
	"fmt"
)

// The kinds of error that are the caller's to mend. Their messages stand alone.
var (
	ErrInvalid  = errors.New("invalid request")
	ErrNotFound = errors.New("not found")
)

type callerError struct {
	kind    error
	message string
}

func (e *callerError) Error() string { return e.message }
func (e *callerError) Unwrap() error { return e.kind }

func invalid(format string, args ...any) error {
	return &callerError{ErrInvalid, fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &callerError{ErrNotFound, fmt.Sprintf(format, args...)}
}
