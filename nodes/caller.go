package nodes

import "context"

// Anonymous is the name of the one caller of a gateway without keys.
const Anonymous = "anonymous"

// Caller is who a hosted node is working for.
type Caller struct {
	Name  string
	Admin bool
}

type callerKey struct{}

// WithCaller returns a context that works for caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the caller behind a handler's context. There is none when
// the gateway itself asks, as for a tool list.
func CallerOf(ctx context.Context) (Caller, bool) {
	caller, ok := ctx.Value(callerKey{}).(Caller)
	return caller, ok
}
