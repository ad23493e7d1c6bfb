package pool

import (
	"context"
	"sync"
	"time"
)

// places lets a few background tasks run at a time. A task holds its place
// only for a lease, so that hung nodes cannot keep the healthy ones waiting.
type places struct {
	taken chan struct{}
	lease time.Duration
}

func newPlaces(count int, lease time.Duration) places {
	return places{make(chan struct{}, count), lease}
}

// take waits for a place. A task that somebody waits for goes without one.
func (p places) take(ctx context.Context, awaited <-chan struct{}) (leave func()) {
	select {
	case p.taken <- struct{}{}:
	case <-awaited:
		return func() {}
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-p.taken })
	expiry := time.AfterFunc(p.lease, free)
	return func() {
		expiry.Stop()
		free()
	}
}
