package gitrepo

import (
	"context"
	"fmt"
	"sync"
	"time"

	"mcpedge/nodes"
)

// heartbeat is how often a waiter hears of a step that is still going.
const heartbeat = 5 * time.Second

// job is the preparation of one server. It goes on when those who wait for it
// give up, so that a slow build is ready for a later call.
type job struct {
	done   chan struct{}
	result built
	err    error
	// launch is that of the start that caused the job. Its log is the node's.
	launch nodes.Launch

	mu      sync.Mutex
	current string
	changed chan struct{}
}

func newJob(launch nodes.Launch) *job {
	return &job{done: make(chan struct{}), current: "Preparing", changed: make(chan struct{}), launch: launch}
}

func (j *job) Write(p []byte) (int, error) { return j.launch.Log.Write(p) }

func (j *job) step(message string) {
	_, _ = fmt.Fprintln(j, "mcpedge:", message)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.current = message
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) wait(ctx context.Context, progress func(string)) (built, error) {
	for {
		j.mu.Lock()
		current, changed := j.current, j.changed
		j.mu.Unlock()
		select {
		case <-j.done:
			return j.result, j.err
		default:
			progress(current)
		}
		select {
		case <-j.done:
		case <-ctx.Done():
			return built{}, fmt.Errorf("the server is still being built (%s): %w", current, ctx.Err())
		case <-changed:
		case <-time.After(heartbeat):
		}
	}
}
