// Package apiv1 holds the requests and answers of the HTTP API under /v1, as plain data. The server fills them in, and
// commands, hooks and reports read them, so that none of those needs to import the server.
//
// The JSON names are public: a field may be added, but none renamed or removed.
package apiv1

// List is a page of a list. Next is the cursor to ask for the rest with, and absent on the last page.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"`
}

// ErrorBody is the answer to a request that failed.
type ErrorBody struct {
	Error string `json:"error"`
}

// ErrorTrailer is the trailer that says why a long answer ended early.
const ErrorTrailer = "Hbledger-Error"
