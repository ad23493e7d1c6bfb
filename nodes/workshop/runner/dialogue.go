package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpedge/nodes"
	"mcpedge/nodes/workshop/refusal"
	"mcpedge/nodes/workshop/worker"
)

const (
	// maxRequests caps all that a run asks for, storage and sleeps included.
	maxRequests = 10_000
	// sideBySide caps the requests of one run that are served at once. Others wait their turn.
	sideBySide = 32
	// consoleSlack is room for the worker's note that it has cut the console.
	consoleSlack = 256
)

// dialogue serves one run's requests. It holds the worker to the limits again,
// in case a script has taken the process over.
type dialogue struct {
	child  *child
	host   Host
	limits Limits

	console  strings.Builder
	requests int
	unserved atomic.Int64 // bytes of requests
	turns    chan struct{}
	serving  sync.WaitGroup
}

// hold returns once the run has ended and none of its requests is being served.
// After an error the worker cannot be used again.
func (d *dialogue) hold(ctx context.Context) (Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	d.turns = make(chan struct{}, sideBySide)
	outcome, err := d.listen(ctx)
	cancel()
	if err != nil {
		d.child.family.Kill() // which frees whoever is writing to it
	}
	d.serving.Wait()
	outcome.Console = strings.TrimSuffix(d.console.String(), "\n")
	return outcome, err
}

func (d *dialogue) listen(ctx context.Context) (outcome Outcome, err error) {
	for err == nil {
		var frame worker.Frame
		if frame, err = worker.ReadFrame(d.child.frames, max(worker.MaxRequest, int(d.limits.Output)+consoleSlack)); err != nil {
			break
		}
		switch frame.Kind {
		case worker.Done:
			if len(frame.Body) > int(d.limits.Output) {
				return outcome, errors.New("too much output")
			}
			return Outcome{Value: frame.Body}, nil
		case worker.Failed:
			outcome.Failure = &worker.Failure{}
			return outcome, json.Unmarshal(frame.Body, outcome.Failure)
		case worker.Console:
			if d.console.Len()+len(frame.Body) > int(d.limits.Output)+consoleSlack {
				return outcome, errors.New("too much console output")
			}
			d.console.Write(append(frame.Body, '\n'))
		case worker.Request, worker.Sleep:
			err = d.accept(ctx, frame)
		default:
			err = fmt.Errorf("unknown frame %q", frame.Kind)
		}
	}
	return outcome, err
}

func (d *dialogue) accept(ctx context.Context, request worker.Frame) error {
	if d.host == nil {
		return refusal.Invalid("the code closes the function that it is the body of")
	}
	if d.requests++; d.requests > maxRequests {
		return refusal.New(nodes.TooLarge, "a run may use storage, sleep and calls %d times in all", maxRequests)
	}
	size := int64(len(request.Body))
	if d.unserved.Add(size) > int64(d.limits.Memory) {
		return refusal.New(nodes.TooLarge, "the arguments of unfinished calls are over %s. Await some before making more", d.limits.Memory)
	}
	d.serving.Go(func() {
		if request.Kind == worker.Sleep {
			d.reply(ctx, request, []byte("null"), d.sleep(ctx, string(request.Body)))
			return
		}
		select {
		case d.turns <- struct{}{}:
			operation, args, _ := bytes.Cut(request.Body, []byte(" "))
			answer, err := d.host(ctx, string(operation), args)
			d.reply(ctx, request, answer, err)
			<-d.turns
		case <-ctx.Done():
		}
	})
	return nil
}

func (d *dialogue) reply(ctx context.Context, request worker.Frame, answer []byte, err error) {
	d.unserved.Add(-int64(len(request.Body)))
	frame := worker.Frame{Kind: worker.Answer, ID: request.ID, Body: answer}
	if err != nil {
		frame.Kind, frame.Body = worker.Refusal, []byte(err.Error())
	}
	if ctx.Err() == nil {
		_ = d.child.send(frame) // listen notices a worker that has gone
	}
}

func (d *dialogue) sleep(ctx context.Context, written string) error {
	ms, err := strconv.ParseInt(written, 10, 64)
	if err != nil || ms > d.limits.Time.Milliseconds() {
		return fmt.Errorf("sleep takes a number of milliseconds up to %d", d.limits.Time.Milliseconds())
	}
	select {
	case <-time.After(time.Duration(max(ms, 0)) * time.Millisecond):
	case <-ctx.Done():
	}
	return nil
}
