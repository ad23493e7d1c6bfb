package pool

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// choreGap is the least time between two runs that nobody waits for.
const choreGap = 100 * time.Millisecond

// chore is background work that runs once at a time, however often it is asked
// for. Between runs it holds a timer and no goroutine.
type chore struct {
	pool   *Pool
	ctx    context.Context
	places places
	// work returns when to run again; 0 is not until asked.
	work func(ctx context.Context) (again time.Duration, err error)

	mu      sync.Mutex
	running *run
	next    *run // asked for, and not yet begun
	busy    bool
	timer   *time.Timer
	due     time.Time
	ended   time.Time
}

// run is one run of a chore.
type run struct {
	done    chan struct{}
	err     error
	awaited chan struct{}
}

// fresh returns a run that begins after now, for a caller that waits.
func (c *chore) fresh() *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.enqueue()
	select {
	case <-r.awaited:
	default:
		close(r.awaited)
	}
	return r
}

// join returns the run that is under way, or else a fresh one.
func (c *chore) join() *run {
	c.mu.Lock()
	running := c.running
	c.mu.Unlock()
	if running != nil {
		return running
	}
	return c.fresh()
}

// latest returns the last of the runs that are under way or asked for, or nil.
func (c *chore) latest() *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.next, c.running)
}

// soon asks for a run that nobody waits for.
func (c *chore) soon() { c.soonAfter(choreGap) }

// soonAfter asks for a run, no earlier than gap after the last one.
func (c *chore) soonAfter(gap time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running != nil {
		c.schedule(gap)
	} else {
		c.schedule(gap - time.Since(c.ended))
	}
}

// schedule makes sure of a run within wait.
func (c *chore) schedule(wait time.Duration) {
	due := time.Now().Add(max(wait, 0))
	if c.ctx.Err() != nil || c.timer != nil && !c.due.After(due) {
		return
	}
	c.stopTimer()
	c.due, c.timer = due, time.AfterFunc(wait, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.timer != nil && c.due.Equal(due) {
			c.timer = nil
			c.enqueue()
		}
	})
}

func (c *chore) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

// stop frees the timer, once the chore's context has ended.
func (c *chore) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopTimer()
}

func (c *chore) enqueue() *run {
	if c.next == nil {
		c.next = &run{done: make(chan struct{}), awaited: make(chan struct{})}
	}
	r := c.next
	if !c.busy {
		if c.busy = c.pool.spawn(c.loop); !c.busy {
			c.next, r.err = nil, errRemoved
			close(r.done)
		}
	}
	return r
}

func (c *chore) loop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.next != nil {
		r := c.next
		c.mu.Unlock()
		leave := c.places.take(c.ctx, r.awaited)
		c.mu.Lock()
		c.running, c.next = r, nil
		c.stopTimer()
		c.mu.Unlock()

		again, err := time.Duration(0), error(errRemoved)
		if c.ctx.Err() == nil {
			again, err = c.work(c.ctx)
		}
		leave()

		c.mu.Lock()
		c.running, c.ended, r.err = nil, time.Now(), err
		close(r.done)
		if again > 0 {
			c.schedule(again)
		}
	}
	c.busy = false
}

// backoff returns the wait after a number of failures in a row.
func backoff(failures int, most time.Duration) time.Duration {
	return min(125*time.Millisecond<<min(failures, 16), most)
}
