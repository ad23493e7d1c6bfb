package gate

import (
	"context"
	"sync"
	"sync/atomic"
)

// Fair is a gate at which one caller gets at most three quarters of the places,
// and of the queue, so that others still get in.
type Fair struct {
	places, maxWaiting int
	all                *Gate
	waiting            atomic.Int64 // at all, and at the shares

	mu     sync.Mutex
	shares map[string]*share
}

// share is one caller's part. It exists while that caller has tasks inside or waiting.
type share struct {
	*Gate
	tasks int
}

// NewFair returns a gate whose places are all free.
func NewFair(places, maxWaiting int) *Fair {
	return &Fair{places: places, maxWaiting: maxWaiting, all: New(places, maxWaiting), shares: map[string]*share{}}
}

// Enter is like Gate.Enter. A task that got a place must call leave.
func (f *Fair) Enter(ctx context.Context, caller string) (leave func(), ok bool) {
	defer f.waiting.Add(-1)
	if f.waiting.Add(1) > int64(f.maxWaiting) {
		return nil, false
	}
	own := f.join(caller)
	if own.Enter(ctx) {
		if f.all.Enter(ctx) {
			return func() {
				f.all.Leave()
				own.Leave()
				f.part(caller)
			}, true
		}
		own.Leave()
	}
	f.part(caller)
	return nil, false
}

func (f *Fair) join(caller string) *share {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shares[caller] == nil {
		f.shares[caller] = &share{Gate: New(shareOf(f.places), shareOf(f.maxWaiting))}
	}
	f.shares[caller].tasks++
	return f.shares[caller]
}

func (f *Fair) part(caller string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shares[caller].tasks--; f.shares[caller].tasks == 0 {
		delete(f.shares, caller)
	}
}

func shareOf(total int) int { return max(total-(total-1)/4-1, 1) }
