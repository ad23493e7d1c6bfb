package upstream

import (
	"context"
	"errors"
	"time"

	"mcpedge/router/internal/wire"
)

const (
	// maxOpenQuestions bounds a connection's requests from the node that wait for an answer.
	maxOpenQuestions = 256
	// rootsGrace is how long a request for roots waits for the call that opened
	// the connection. Many servers send one right after the handshake.
	rootsGrace = time.Second
)

// question answers a request from the node, in the background. x is the
// exchange whose client may be asked, or nil if there is none.
func (c *Conn) question(x *exchange, request *wire.Message) {
	key := string(request.ID)
	ctx, withdraw := context.WithCancel(c.life)
	c.mu.Lock()
	admitted := len(c.questions) < maxOpenQuestions && c.questions[key] == nil
	if admitted {
		if c.questions == nil {
			c.questions = map[string]context.CancelFunc{}
		}
		c.questions[key] = withdraw
	}
	c.mu.Unlock()
	if !admitted {
		withdraw()
		c.options.Log.Debug("dropped a request from the node: too many are open, or its ID is in use", "method", request.Method)
		return
	}
	c.spawn(func() {
		defer withdraw()
		response, err := c.answer(ctx, withdraw, x, request)
		if err != nil {
			refusal, ok := errors.AsType[*wire.Error](err)
			if !ok {
				refusal = wire.Errorf(wire.CodeInternal, "the client did not answer")
			}
			response = refusal.Reply(nil)
		}
		c.mu.Lock()
		delete(c.questions, key)
		c.mu.Unlock()
		c.sendNow(&wire.Message{ID: request.ID, Result: response.Result, Error: response.Error})
	})
}

func (c *Conn) answer(ctx context.Context, withdraw context.CancelFunc, x *exchange, request *wire.Message) (*wire.Message, error) {
	if request.Method == "ping" {
		return &wire.Message{}, nil
	}
	if x == nil && request.Method == "roots/list" && c.options.Private {
		x = c.awaitClient(ctx)
	}
	if x == nil || !x.adopt(withdraw) {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "the gateway cannot tell which client this request is for")
	}
	x.openQuestions.Add(1)
	defer x.openQuestions.Add(-1)
	defer x.heard()
	return x.request.Ask(ctx, request.Method, request.Params)
}

// adopt ties a question to the exchange, unless that has finished.
func (x *exchange) adopt(withdraw context.CancelFunc) bool {
	x.conn.mu.Lock()
	defer x.conn.mu.Unlock()
	x.asked = append(x.asked, withdraw)
	return !x.finished.Load()
}

func (c *Conn) awaitClient(ctx context.Context) *exchange {
	c.mu.Lock()
	if c.arrival == nil {
		c.arrival = make(chan struct{})
	}
	arrival := c.arrival
	c.mu.Unlock()
	if x := c.soleClient(); x != nil {
		return x
	}
	select {
	case <-arrival:
	case <-time.After(rootsGrace):
	case <-ctx.Done():
	}
	return c.soleClient()
}

// withdraw ends the question that the node has cancelled.
func (c *Conn) withdraw(id wire.Value) {
	c.mu.Lock()
	withdraw := c.questions[string(id)]
	c.mu.Unlock()
	if withdraw != nil {
		withdraw()
	}
}
