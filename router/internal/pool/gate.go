package pool

import (
	"context"
	"sync/atomic"
	"time"

	"mcpedge/discovery"
	"mcpedge/nodes"
	"mcpedge/router/internal/call"
)

// gate caps a node's calls in flight, so that one hung node cannot take all
// of the gateway's memory and connections.
type gate struct {
	policy  *discovery.Policy
	places  chan struct{}
	waiting atomic.Int64
}

func (g *gate) enter(ctx context.Context) error {
	select {
	case g.places <- struct{}{}:
		return nil
	default:
	}
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) <= int64(g.policy.MaxQueue) {
		select {
		case g.places <- struct{}{}:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(g.policy.Timeouts.Connect):
		}
	}
	return call.Errorf(nodes.Overloaded, "The node is busy with its limit of %d calls (max_in_flight)", cap(g.places)).RetryIn(time.Second)
}

func (g *gate) leave() { <-g.places }
