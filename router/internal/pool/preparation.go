package pool

import (
	"context"
	"strconv"
	"sync"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/wire"
)

// preparation tells the calls that wait for a program how its build goes.
type preparation struct {
	mu      sync.Mutex
	waiters map[chan string]struct{}
}

func (p *preparation) report(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for waiter := range p.waiters {
		select {
		case waiter <- message:
		default: // a slow client misses a step
		}
	}
}

func (p *preparation) follow() (messages chan string, stop func()) {
	messages = make(chan string, 16)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiters == nil {
		p.waiters = map[chan string]struct{}{}
	}
	p.waiters[messages] = struct{}{}
	return messages, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiters, messages)
	}
}

// await waits for done, and meanwhile tells the request's client, if there is
// one, of a build. The request may be nil.
func (n *Node) await(ctx context.Context, request *call.Request, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	default:
	}
	var messages chan string
	if n.isProgram() && request != nil && request.WantsProgress && request.Client != nil {
		var stop func()
		messages, stop = n.preparation.follow()
		defer stop()
	}
	for {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case message := <-messages:
			// Progress must grow, and stay below whatever the tool will report.
			request.Prepared++
			progress := strconv.AppendFloat(nil, float64(request.Prepared)/1e6, 'f', -1, 64)
			params := wire.Object{}.With("progress", progress).With("message", wire.String(message))
			request.Client.Notify(ctx, &wire.Message{Method: "notifications/progress", Params: params})
		}
	}
}
