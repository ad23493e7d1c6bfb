// Package refusal marks the errors that a caller may read and can act on. Any
// other error is the gateway's own, and goes to its log.
package refusal

import (
	"fmt"

	"mcpedge/nodes"
)

// Error is advice for a model, with the code that programs read.
type Error struct {
	Code   nodes.Code
	Advice string
}

func (e *Error) Error() string { return e.Advice }

// New returns a refusal with formatted advice.
func New(code nodes.Code, format string, args ...any) error {
	return &Error{Code: code, Advice: fmt.Sprintf(format, args...)}
}

// Invalid returns a refusal of the arguments.
func Invalid(format string, args ...any) error { return New(nodes.InvalidArguments, format, args...) }
