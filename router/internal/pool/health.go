package pool

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sony/gobreaker/v2"

	"mcpedge/nodes"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
)

const (
	healthUnknown int32 = iota
	healthUp
	healthDown
)

// maxProgramRetry is the longest wait before a broken program is tried again unasked.
const maxProgramRetry = 5 * time.Minute

// failure is the last thing that went wrong with a replica.
type failure struct {
	*call.Error
	at time.Time
}

// judge learns from a call's outcome, and reports it to the breaker.
func (r *replica) judge(s *session, report func(error), err error) {
	if err == nil {
		report(nil)
		r.restarts.reset()
		if r.answered.Store(true); r.health.Load() != healthUp {
			r.markUp()
		}
		return
	}
	switch fault, _ := errors.AsType[*call.Error](err); {
	case fault == nil: // the caller gave up
		report(errUncounted)
	case fault.Code == nodes.Timeout && fault.MayHaveRun:
		s.retain()
		if !r.node.pool.spawn(func() { report(r.afterTimeout(s)) }) {
			s.release()
			report(errUncounted)
		}
	case fault.Outage:
		report(err)
		if r.note(err); !fault.MayHaveRun {
			r.markDown(err)
		}
		if r.suspect(); fault.MayHaveRun {
			r.doubt(s)
		}
	default:
		report(errUncounted)
	}
}

// afterTimeout tells a slow tool from a hung node, and stops a hung process.
func (r *replica) afterTimeout(s *session) error {
	defer s.release()
	var err error
	if r.node.isProgram() {
		if err = r.ping(r.probes.ctx, s); err != nil && !r.retired() {
			s.crashed(err)
			s.close()
		}
	} else {
		r.doubt(s)
		err = r.probeNow()
	}
	if err == nil {
		return errUncounted
	}
	return err
}

func (r *replica) probeNow() error {
	r.answered.Store(false)
	probe := r.probes.fresh()
	<-probe.done
	return probe.err
}

// doubt drops a session that fails a ping although its node passes a probe.
// Some servers meet a session that they have lost with a 500, or with silence.
func (r *replica) doubt(s *session) {
	if r.node.isProgram() || !s.isReady() || !s.conn.Stateful() || s.doubted.Swap(true) {
		return
	}
	r.node.pool.spawn(func() {
		defer s.doubted.Store(false)
		if r.probeNow() == nil && r.ping(s.retired, s) != nil {
			s.retire()
		}
	})
}

func (r *replica) suspect() {
	if !r.node.isProgram() { // a process's end is seen by its session
		r.answered.Store(false)
		r.probes.soon()
	}
}

func (r *replica) note(err error) { r.lastFailure.Store(&failure{call.AsError(err), time.Now()}) }

func (r *replica) markUp() {
	was := r.health.Swap(healthUp)
	if was == healthDown {
		r.log.Info("node is up again")
	}
	if was != healthUp {
		r.node.relist(was == healthDown)
	}
}

func (r *replica) markDown(err error) {
	if r.note(err); r.health.Swap(healthDown) != healthDown {
		r.log.Warn("node is down", "error", err)
	}
}

// probe checks the replica, and says when to do so again.
func (r *replica) probe(ctx context.Context) (again time.Duration, err error) {
	policy, wasDown := &r.node.spec.Policy, r.health.Load() == healthDown
	if !r.answered.Swap(false) || r.health.Load() != healthUp {
		err = r.check(ctx)
	}
	if ctx.Err() != nil {
		return 0, errRemoved
	}
	if err != nil {
		r.failedProbes++
		r.markDown(err)
		r.node.listed()
		if call.AsError(err).Outage {
			r.breaker.strike(err)
		}
		if r.node.isProgram() {
			return backoff(r.failedProbes, maxProgramRetry), err
		}
		return backoff(r.failedProbes, min(policy.Breaker.Cooldown, policy.ProbeInterval)), err
	}
	r.breaker.probePassed(wasDown || r.node.isProgram())
	r.failedProbes = 0
	r.markUp()
	switch {
	case r.breaker.state() != gobreaker.StateClosed:
		return min(max(r.breaker.timeLeft(), choreGap), policy.ProbeInterval), nil
	case r.node.isProgram():
		return 0, nil
	}
	// The jitter spreads the probes of nodes that were added together.
	return policy.ProbeInterval - rand.N(policy.ProbeInterval/5+1), nil
}

func (r *replica) check(ctx context.Context) error {
	n := r.node
	if n.isProgram() {
		if wait := r.restarts.left(); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		_, err := n.lists[catalog.Shared].fetch(ctx)
		return err
	}
	err := n.onOwnSession(ctx, r, "", func(s *session) error {
		err := r.ping(ctx, s)
		if err != nil && s.conn.Stateful() {
			s.retire() // the fault may be this session's alone
		}
		return err
	})
	if err != nil && len(n.credentials) > 0 && !call.AsError(err).Outage {
		return nil // it answers, if only to the callers that have credentials
	}
	return err
}

func (r *replica) ping(ctx context.Context, s *session) error {
	timeout := r.node.spec.Timeouts.Connect
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, call.Outagef("The node did not answer a probe within %s", timeout))
	defer cancel()
	err := s.conn.Probe(ctx)
	if err != nil && call.AsError(err).Code == nodes.RateLimited {
		return nil
	}
	return err
}
