// Package gate lets a number of tasks run at once, and a bounded queue wait.
package gate

import (
	"context"
	"sync/atomic"
)

// Gate gives its places to whoever comes first.
type Gate struct {
	places     chan struct{}
	waiting    atomic.Int64
	maxWaiting int64
}

// New returns a gate whose places are all free.
func New(places, maxWaiting int) *Gate {
	return &Gate{places: make(chan struct{}, places), maxWaiting: int64(maxWaiting)}
}

// TryEnter is Enter for a place that is free now. It does not join the queue.
func (g *Gate) TryEnter() bool {
	select {
	case g.places <- struct{}{}:
		return true
	default:
		return false
	}
}

// Load returns the number of tasks that have a place, and of those that wait.
func (g *Gate) Load() (running, waiting int) { return len(g.places), int(g.waiting.Load()) }

// Enter reports whether the task got a place, which it must then Leave. It
// fails at once if the queue is full, and otherwise waits until ctx ends.
func (g *Gate) Enter(ctx context.Context) bool {
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > g.maxWaiting {
		return false
	}
	select {
	case g.places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// Leave frees a place.
func (g *Gate) Leave() { <-g.places }
