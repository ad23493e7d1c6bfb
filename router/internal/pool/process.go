package pool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpedge/nodes"
	"mcpedge/router/internal/call"
)

const (
	// processPatience is how long a start waits for another process to make room.
	processPatience = 10 * time.Second
	// roomInterval is how often it looks for an idle one.
	roomInterval = 50 * time.Millisecond
)

// processTable caps the processes of all nodes together.
type processTable struct {
	places  chan struct{}
	running sync.Map // of *session
}

// enter finds room for a session's process, by stopping the one idle for longest if it must.
func (t *processTable) enter(ctx context.Context, s *session) (leave func(), err error) {
	select {
	case t.places <- struct{}{}:
	default:
		if err := t.makeRoom(ctx); err != nil {
			return nil, err
		}
	}
	t.running.Store(s, nil)
	return func() {
		t.running.Delete(s)
		<-t.places
	}, nil
}

// makeRoom keeps looking while it waits: a busy process may fall idle, and
// another start may take the place that this one has freed.
func (t *processTable) makeRoom(ctx context.Context) error {
	var stopping *session
	for started, patience := time.Now(), time.Second; time.Since(started) < patience; {
		if _, runs := t.running.Load(stopping); !runs {
			if stopping = t.stopIdlest(); stopping != nil {
				patience = processPatience
			}
		}
		select {
		case t.places <- struct{}{}:
			return nil
		case <-ctx.Done():
			return errRemoved
		case <-time.After(roomInterval):
		}
	}
	return call.Errorf(nodes.Overloaded, "All of the gateway's %d processes are busy (limits.max_processes)", cap(t.places)).RetryIn(time.Second)
}

// stopIdlest stops nothing while a place is free.
func (t *processTable) stopIdlest() *session {
	var running []*session
	for s := range t.running.Range {
		running = append(running, s.(*session))
	}
	s := idlest(running)
	if s == nil || len(t.places) < cap(t.places) {
		return nil
	}
	s.retire()
	return s
}

const (
	maxRestartWait = 30 * time.Second
	// briefWait is a wait that a call sits out, rather than fail.
	briefWait = time.Second
)

// restartBackoff spaces the starts of a program that keeps crashing.
type restartBackoff struct {
	crashes   atomic.Int64
	notBefore atomic.Int64
}

func (b *restartBackoff) crashed() {
	// A lone crash, or one long after the last, costs no wait.
	if b.left() < -2*maxRestartWait {
		b.crashes.Store(0)
	}
	var wait time.Duration
	if earlier := b.crashes.Add(1) - 1; earlier > 0 {
		wait = backoff(int(earlier), maxRestartWait)
	}
	b.notBefore.Store(time.Now().Add(wait).UnixNano())
}

func (b *restartBackoff) reset() {
	if b.crashes.Load() != 0 {
		b.crashes.Store(0)
	}
}

func (b *restartBackoff) left() time.Duration { return time.Until(time.Unix(0, b.notBefore.Load())) }

func (b *restartBackoff) wait(ctx context.Context, last *failure) error {
	left := b.left()
	if left <= 0 {
		return nil
	}
	if left > briefWait {
		return call.Errorf(nodes.Unavailable, "%s. It has failed several times, so its next start is delayed", last.Reason).RetryIn(left)
	}
	select {
	case <-time.After(left):
		return nil
	case <-ctx.Done():
		return errRemoved
	}
}

// crashed notes that a process failed, and has the program tried again.
func (r *replica) crashed(err error) {
	r.note(err)
	r.restarts.crashed()
	r.health.Store(healthDown)
	r.log.Warn("the node's process failed", "error", err, "stderr", r.node.Output.Tail(1024))
	if r.probes.latest() == nil { // else it is the probe that failed, which has its own backoff
		r.probes.soon()
	}
}
