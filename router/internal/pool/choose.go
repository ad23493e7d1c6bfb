package pool

import (
	"math/rand/v2"
	"slices"
	"time"

	"mcpedge/discovery"
	"mcpedge/nodes"
	"mcpedge/router/internal/call"
)

// sessionOwner names whose session a request uses on a node that keeps state.
func (n *Node) sessionOwner(origin *call.Origin) string {
	switch {
	case n.spec.Share == discovery.ShareClient && origin.Session != nil:
		return "client " + origin.Session.ID()
	case n.spec.Share == discovery.ShareAll && n.credentials[origin.Caller.Name] == nil:
		return "all"
	}
	return callerOwner(origin.Caller.Name)
}

func callerOwner(caller string) string { return "caller " + caller }

// admit finds the session for a request and passes its replica's breaker.
func (n *Node) admit(request *call.Request, tried []*replica) (*session, func(error), error) {
	origin := &request.Origin
	var key sessionKey
	stateless := n.stateless.Load()
	if !stateless {
		key.owner = n.sessionOwner(origin)
	} else if n.credentials[origin.Caller.Name] != nil {
		key.owner = callerOwner(origin.Caller.Name)
	}
	for passed := tried; ; {
		r := n.choose(request.Replica, passed)
		if r == nil {
			return nil, nil, n.noReplica()
		}
		if stateless {
			key.replica = r
		} else if pinned := n.existing(key); pinned != nil && pinned.replica != r {
			// A session moves, and loses its state, only to a replica that is better off.
			switch at := pinned.replica; {
			case slices.Contains(tried, at) || !at.usable() && r.usable():
				pinned.retire()
			case slices.Contains(passed, at):
				return nil, nil, n.noReplica()
			default:
				r = at
			}
		}
		report, admitted := r.breaker.allow()
		if !admitted {
			passed = append(slices.Clip(passed), r)
			continue
		}
		s, err := n.acquire(key, r, origin)
		if err == nil && s.replica == r {
			return s, report, nil
		}
		if report(errUncounted); err != nil {
			return nil, nil, err
		}
		s.release() // another call has just opened it elsewhere
	}
}

// choose returns the less busy of two random replicas, healthy ones first. A
// replica that has had an earlier round of the call is preferred.
func (n *Node) choose(preferred string, passed []*replica) *replica {
	all := *n.replicas.Load()
	if len(all) == 1 && len(passed) == 0 {
		return all[0]
	}
	var usable, others []*replica
	for _, r := range all {
		switch {
		case slices.Contains(passed, r):
		case !r.usable():
			others = append(others, r)
		case r.name == preferred:
			return r
		default:
			usable = append(usable, r)
		}
	}
	if len(usable) == 0 {
		usable = others
	}
	if len(usable) == 0 {
		return nil
	}
	first := rand.IntN(len(usable))
	second := (first + 1 + rand.IntN(max(len(usable)-1, 1))) % len(usable)
	if usable[second].inFlight.Load() < usable[first].inFlight.Load() {
		return usable[second]
	}
	return usable[first]
}

// noReplica explains why no replica would take a call, and hurries their probes.
func (n *Node) noReplica() error {
	all := *n.replicas.Load()
	if len(all) == 0 {
		return call.Errorf(nodes.Unavailable, "The node has no healthy instance")
	}
	wait, why := n.spec.Breaker.Cooldown, ""
	for _, r := range all {
		wait = min(wait, r.breaker.timeLeft())
		if failure := r.lastFailure.Load(); failure != nil {
			why = ". The last fault: " + failure.Reason
		}
		if !n.isProgram() {
			r.probes.soonAfter(time.Second)
		}
	}
	return call.Errorf(nodes.CircuitOpen, "The node keeps failing, so calls to it are paused%s", why).RetryIn(max(wait, 100*time.Millisecond))
}
