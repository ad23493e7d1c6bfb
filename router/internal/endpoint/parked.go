package endpoint

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpedge/nodes"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/wire"
)

const (
	parkedPrefix = "parked:"
	// parkedLife is how long a call waits for its client to come back with an answer.
	parkedLife = 30 * time.Minute
	// maxParked is for each caller, so that one cannot use up the others' room.
	maxParked = 1024
)

// parkableCall is a modern client's call that may meet a legacy node's
// question. The node keeps its request open and waits, while the client expects
// its own to end and sends a new one. So the call runs apart from either.
type parkableCall struct {
	cancel    context.CancelFunc
	questions chan *question
	done      chan outcome
	// attendant is the client's request that is waiting at present, if any.
	attendant atomic.Pointer[exchange]
}

type outcome struct {
	reply *wire.Message
	err   error
}

type question struct {
	method   string
	params   wire.Object
	answered chan wire.Value
}

// Notify implements call.Client.
func (p *parkableCall) Notify(ctx context.Context, notification *wire.Message) {
	if x := p.attendant.Load(); x != nil {
		x.Notify(ctx, notification)
	}
}

// Ask implements call.Client.
func (p *parkableCall) Ask(ctx context.Context, method string, params wire.Object) (*wire.Message, error) {
	q := &question{method, params, make(chan wire.Value, 1)}
	select {
	case p.questions <- q:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case answer := <-q.answered:
		result, err := answer.Object()
		return &wire.Message{Result: result}, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// parkedCalls holds the calls that wait for their clients, by a random handle.
type parkedCalls struct {
	mu       sync.Mutex
	calls    map[string]*parked
	byCaller map[string]int
}

type parked struct {
	*parkableCall
	caller   string
	question *question
	expiry   *time.Timer
}

func (x *exchange) serveParkable(ctx context.Context) (*wire.Message, error) {
	if sealed, ok := strings.CutPrefix(x.request.Params.Get("requestState").Text(), parkedPrefix); ok {
		return x.resume(ctx, sealed)
	}
	s := x.server
	p := &parkableCall{questions: make(chan *question), done: make(chan outcome, 1)}
	var life context.Context
	life, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	p.attendant.Store(x)
	x.request.Client = p
	s.parked.mu.Lock()
	if s.life.Err() != nil {
		s.parked.mu.Unlock()
		return nil, call.Errorf(nodes.Unavailable, "The gateway is stopping")
	}
	s.tasks.Go(func() {
		defer context.AfterFunc(s.life, p.cancel)()
		reply, err := x.peer.service.Serve(life, &x.request)
		p.done <- outcome{reply, err}
	})
	s.parked.mu.Unlock()
	return x.attend(ctx, p)
}

// attend waits for the call's end or its next question.
func (x *exchange) attend(ctx context.Context, p *parkableCall) (*wire.Message, error) {
	defer p.attendant.Store(nil)
	select {
	case ended := <-p.done:
		return ended.reply, ended.err
	case q := <-p.questions:
		return x.park(p, q)
	case <-ctx.Done():
		p.cancel()
		return nil, context.Cause(ctx)
	}
}

// binding ties a handle to its caller and to the very call.
func (x *exchange) binding() []string {
	return []string{"parked", x.peer.caller.Name, call.Fingerprint(x.message.Method, x.message.Params)}
}

func (x *exchange) park(p *parkableCall, q *question) (*wire.Message, error) {
	table, handle, caller := &x.server.parked, rand.Text(), x.peer.caller.Name
	table.mu.Lock()
	defer table.mu.Unlock()
	if table.byCaller[caller] >= maxParked {
		p.cancel()
		return nil, call.Errorf(nodes.Overloaded, "Too many calls wait for answers from their clients").AfterSending()
	}
	if table.calls == nil {
		table.calls, table.byCaller = map[string]*parked{}, map[string]int{}
	}
	table.byCaller[caller]++
	table.calls[handle] = &parked{p, caller, q, time.AfterFunc(parkedLife, func() {
		if table.take(handle) != nil {
			p.cancel()
		}
	})}
	asked := wire.Object{}.With("method", wire.String(q.method)).With("params", q.params.Value())
	return &wire.Message{Result: wire.Object{}.
		With("resultType", wire.String("input_required")).
		With("inputRequests", wire.Object{}.With(questionKey, asked.Value()).Value()).
		With("requestState", wire.String(parkedPrefix+x.server.options.Sealer.Seal(handle, x.binding()...))),
	}, nil
}

const questionKey = "question"

func (t *parkedCalls) take(handle string) *parked {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.calls[handle]
	if p == nil {
		return nil
	}
	p.expiry.Stop()
	delete(t.calls, handle)
	if t.byCaller[p.caller]--; t.byCaller[p.caller] == 0 {
		delete(t.byCaller, p.caller)
	}
	return p
}

func (x *exchange) resume(ctx context.Context, sealed string) (*wire.Message, error) {
	var handle string
	var p *parked
	if x.server.options.Sealer.Open(sealed, &handle, x.binding()...) {
		p = x.server.parked.take(handle)
	}
	if p == nil {
		return nil, wire.Errorf(wire.CodeInvalidParams,
			"requestState has expired, has been used, or belongs to another call or another gateway replica; the call that it stood for may have run in part")
	}
	answer := x.request.Params.Get("inputResponses").Get(questionKey)
	if !answer.IsObject() {
		return x.park(p.parkableCall, p.question)
	}
	p.attendant.Store(x)
	p.question.answered <- answer
	return x.attend(ctx, p.parkableCall)
}
