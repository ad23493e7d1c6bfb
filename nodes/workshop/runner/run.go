package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"mcpedge/nodes"
	"mcpedge/nodes/workshop/refusal"
	"mcpedge/nodes/workshop/worker"
)

// Host carries out one of a script's requests, and returns JSON. The text of
// its error is thrown in the script. Requests come side by side.
type Host func(ctx context.Context, operation string, args []byte) ([]byte, error)

// Script is the body of an async function, with what it may reach.
type Script struct {
	// Two scripts share a process only if both Caller and Project are the same.
	Caller, Project string
	Code            string
	// Args is JSON. Empty means {}.
	Args []byte
	// Host is nil for a script that is only to be compiled.
	Host Host
}

// Outcome is how a script ended: with a Failure, or a Value, which is JSON or
// empty for undefined.
type Outcome struct {
	Value   []byte
	Failure *worker.Failure
	Console string
}

// Run runs a script in a fresh VM. An error means that it never started.
func (p *Pool) Run(ctx context.Context, script Script) (Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, p.limits.Time)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	ctx, leave, err := p.enter(ctx, script.Caller)
	if err != nil {
		return Outcome{}, err
	}
	defer leave()
	order, err := json.Marshal(p.orderFor(script))
	if err != nil {
		return Outcome{}, err
	}
	for {
		c, warm, err := p.take(script.Caller + "\x00" + script.Project)
		if err != nil {
			return Outcome{}, fmt.Errorf("start a worker: %w", err)
		}
		// A warm worker may have died while it was idle.
		if outcome, err := p.runOn(ctx, c, order, script.Host); err == nil || !warm || ctx.Err() != nil {
			return outcome, err
		}
	}
}

func (p *Pool) orderFor(script Script) worker.Order {
	order := worker.Order{
		Code: script.Code, Args: string(script.Args), CompileOnly: script.Host == nil,
		Compute: p.limits.Compute, Memory: int(p.limits.Memory), Output: int(p.limits.Output),
	}
	if order.Args == "" {
		order.Args = "{}"
	}
	return order
}

// runOn keeps the worker only if the run ended within its limits.
func (p *Pool) runOn(ctx context.Context, c *child, order []byte, host Host) (outcome Outcome, err error) {
	spare := context.AfterFunc(ctx, c.family.Kill)
	healthy := false
	defer func() {
		if spare() && healthy {
			p.keep(c)
		} else {
			p.retire(c)
		}
	}()
	if err := c.order(order); err != nil {
		if ctx.Err() != nil {
			return Outcome{}, refusal.New(nodes.Timeout, "The script did not start in time. Try again.")
		}
		return Outcome{}, fmt.Errorf("start a worker: %w", c.postMortem(err))
	}
	outcome, err = (&dialogue{child: c, host: host, limits: p.limits}).hold(ctx)
	if err != nil {
		outcome.Failure = p.explain(ctx, c.postMortem(err))
	}
	healthy = err == nil && (outcome.Failure == nil || outcome.Failure.Code == "")
	return outcome, nil
}

func (p *Pool) explain(ctx context.Context, death error) *worker.Failure {
	var excess *refusal.Error
	switch {
	case errors.As(death, &excess):
		return &worker.Failure{Code: excess.Code, Message: excess.Advice}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return &worker.Failure{Code: nodes.Timeout, Message: fmt.Sprintf(
			"the run was stopped at its limit of %s. Do less in one run, or make calls side by side with Promise.all", p.limits.Time)}
	case ctx.Err() != nil:
		return &worker.Failure{Message: "the run was cancelled"}
	}
	return &worker.Failure{Code: nodes.BadReply, Message: fmt.Sprintf("the script's process crashed: %v", death)}
}
