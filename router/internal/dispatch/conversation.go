package dispatch

import (
	"context"
	"errors"
	"time"

	"mcpedge/nodes"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/wire"
)

const (
	// maxRounds bounds how often a node may come back with questions in one call.
	maxRounds = 32
	// stateLife is how long a client has to come back with its answers.
	stateLife = 30 * time.Minute
)

// conversation is a call with all its rounds. A round ends with a result, or
// with questions: the node's, or the gateway's own request for confirmation.
// A modern client answers by calling again, and any other is asked in mid-call.
type conversation struct {
	dispatcher *Dispatcher
	target     Target
	request    *call.Request

	state    roundState
	answers  wire.Value
	admitted bool
}

// roundState is what the next round must know. A modern client holds it, sealed.
type roundState struct {
	Expires int64 `json:"exp"`
	// Confirming is set while the question is the gateway's, and not the node's.
	Confirming bool `json:"confirming,omitzero"`
	// Confirmed is set once the node has had the call.
	Confirmed bool       `json:"confirmed,omitzero"`
	Node      wire.Value `json:"node,omitzero"`
	Replica   string     `json:"replica,omitzero"`
}

func needsInput(reply *wire.Message) bool {
	return reply.Result.Get("resultType").Text() == "input_required"
}

func (c *conversation) run(ctx context.Context) (*wire.Message, error) {
	if err := c.resume(); err != nil {
		return nil, err
	}
	reply, err := c.round(ctx)
	if err != nil || !needsInput(reply) {
		return reply, c.afterEarlierRounds(err)
	}
	if c.request.TakesRounds {
		c.state.Expires = time.Now().Add(stateLife).Unix()
		sealed := c.dispatcher.options.Sealer.Seal(c.state, c.binding()...)
		reply.Result = reply.Result.With("requestState", wire.String(sealed))
		return reply, nil
	}
	return c.askInMidCall(ctx, reply)
}

// afterEarlierRounds keeps a round that never reached the node from saying that nothing has run.
func (c *conversation) afterEarlierRounds(err error) error {
	if _, ours := errors.AsType[*call.Error](err); ours && c.state.Confirmed {
		return call.AsError(err).AfterSending()
	}
	return err
}

// resume takes the client's part of an earlier round out of the request.
func (c *conversation) resume() error {
	params := c.request.Params
	c.request.Params = params.Without("requestState", "inputResponses")
	c.answers = params.Get("inputResponses")
	sealed := params.Get("requestState")
	if sealed.Missing() {
		return nil
	}
	if !c.dispatcher.options.Sealer.Open(sealed.Text(), &c.state, c.binding()...) || time.Now().Unix() > c.state.Expires {
		return wire.Errorf(wire.CodeInvalidParams, "requestState has expired or belongs to another call; call again without it")
	}
	c.request.Replica = c.state.Replica
	return nil
}

// binding ties a state to its caller and to the very call.
func (c *conversation) binding() []string {
	return []string{"round", c.request.Caller.Name, c.target.Node.ID, call.Fingerprint(c.request.Method, c.request.Params)}
}

func (c *conversation) round(ctx context.Context) (*wire.Message, error) {
	if question, err := c.confirm(); question != nil || err != nil {
		return question, err
	}
	guard, node := c.dispatcher.options.Guard, c.target.Node
	if !c.admitted {
		if wait := guard.Admit(ctx, c.request.Caller, node.ID, c.target.Tool.Name); wait > 0 {
			return nil, call.Errorf(nodes.RateLimited, "Too many calls in a short time").RetryIn(wait)
		}
		c.admitted = true
	}
	params := c.request.Params
	c.request.Params = params.With("inputResponses", c.answers).With("requestState", c.state.Node)
	reply, err := c.dispatcher.send(ctx, c.target, c.request)
	c.request.Params = params
	if err != nil {
		return nil, err
	}
	c.state = roundState{Confirmed: true, Node: reply.Result.Get("requestState"), Replica: c.request.Replica}
	return reply, nil
}

// askInMidCall plays the part of a modern client, with the real one's answers.
func (c *conversation) askInMidCall(ctx context.Context, reply *wire.Message) (*wire.Message, error) {
	most := c.target.Node.Policy().Timeouts.Max
	ctx, cancel := context.WithTimeoutCause(ctx, most, call.Errorf(nodes.Timeout, "The call did not finish within %s (timeouts.max)", most))
	defer cancel()
	for range maxRounds {
		err := c.collectAnswers(ctx, reply.Result.Get("inputRequests"))
		if err == nil {
			reply, err = c.round(ctx)
		}
		if err != nil || !needsInput(reply) {
			return reply, c.afterEarlierRounds(err)
		}
	}
	return nil, call.Errorf(nodes.BadReply, "The node still had questions after %d rounds", maxRounds).AfterSending()
}

func (c *conversation) collectAnswers(ctx context.Context, questions wire.Value) error {
	var answers wire.Object
	asked, err := questions.Object()
	if err != nil {
		return call.Errorf(nodes.BadReply, "The node asked too many questions at once")
	}
	for key, question := range asked.All() {
		method := question.Get("method").Text()
		params, _ := question.Get("params").Object() // one that is too wide is asked without them, and fails
		response, err := c.request.Ask(ctx, method, params)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return call.Errorf(nodes.NotConfirmed, "The call needs an answer to %.100s, which this client cannot give", method).Because(err)
		case response.Error != nil:
			return call.Errorf(nodes.NotConfirmed, "The client refused to answer %.100s: %.300s", method, response.ErrorText())
		}
		answers = answers.With(key, response.Result.Value())
	}
	if c.answers = nil; answers.Present() {
		c.answers = answers.Value()
	}
	return nil
}
