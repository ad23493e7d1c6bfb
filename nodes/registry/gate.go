package registry

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"mcpedge/nodes/setting"
)

const (
	maxWaiting = 256
	maxWait    = 10 * time.Second
)

// gate lets a number of calls run at once, and a bounded queue wait.
type gate struct {
	places  chan struct{}
	waiting atomic.Int64
}

func newGate(places int) *gate { return &gate{places: make(chan struct{}, places)} }

// enter reports whether the call got a place, which it must then leave.
func (g *gate) enter(ctx context.Context) bool {
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > maxWaiting {
		return false
	}
	select {
	case g.places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g *gate) leave() { <-g.places }

func newPace(limit setting.Rate) *rate.Limiter {
	if limit.Calls == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(float64(limit.Calls)/limit.Per.Seconds()), limit.Calls)
}

// delay returns 0 and counts the call, or how long to wait before trying again.
func delay(pace *rate.Limiter) time.Duration {
	if pace.Allow() {
		return 0
	}
	return max(time.Duration((1-pace.Tokens())/float64(pace.Limit())*float64(time.Second)), time.Millisecond)
}
