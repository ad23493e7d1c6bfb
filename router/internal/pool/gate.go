package pool

import (
	"context"
	"time"

	"mcpedge/nodes"
	"mcpedge/router/internal/call"
)

// enter takes a place at the gate that caps the node's calls in flight, so that
// one hung node cannot take all of the gateway's memory and connections.
func (n *Node) enter(ctx context.Context) error {
	if n.gate.TryEnter() {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, n.spec.Timeouts.Connect)
	defer cancel()
	switch {
	case n.gate.Enter(patience):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return call.Errorf(nodes.Overloaded, "The node is busy with its limit of %d calls (max_in_flight)", n.spec.MaxInFlight).RetryIn(time.Second)
}
