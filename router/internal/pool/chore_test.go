package pool

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// counted returns a chore whose work takes a while and asks to be repeated after again.
func counted(t *testing.T, p *Pool, takes, again time.Duration) (*chore, *atomic.Int32) {
	runs := &atomic.Int32{}
	c := &chore{pool: p, ctx: p.ctx, places: p.fetches, work: func(ctx context.Context) (time.Duration, error) {
		runs.Add(1)
		select {
		case <-time.After(takes):
		case <-ctx.Done():
		}
		return again, nil
	}}
	t.Cleanup(p.Close)
	return c, runs
}

func TestRequestsDuringARunShareTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, runs := counted(t, New(Options{}), time.Second, 0)
		first := c.fresh()
		synctest.Wait()
		second := c.fresh()
		if c.join() != first || second == first || c.fresh() != second {
			t.Error("join must share the run under way, and fresh the one after it")
		}
		c.soon()
		time.Sleep(time.Hour)
		if runs.Load() != 2 {
			t.Errorf("%d runs, want 2", runs.Load())
		}
	})
}

func TestStormOfNoticesIsSpaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, runs := counted(t, New(Options{}), 0, 0)
		for range 1000 {
			c.soon()
			time.Sleep(time.Millisecond)
		}
		if got := runs.Load(); got < 10 || got > 11 {
			t.Errorf("%d runs in a second, want one every %s", got, choreGap)
		}
	})
}

func TestChoreRepeatsUntilThePoolCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Options{})
		c, runs := counted(t, p, 0, time.Minute)
		c.soon()
		time.Sleep(150 * time.Second)
		p.Close()
		time.Sleep(time.Hour)
		if late := c.fresh(); runs.Load() != 3 || late.err == nil {
			t.Errorf("%d runs, and after the close: %v", runs.Load(), late.err)
		}
	})
}

func TestHungChoresGiveUpTheirPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Options{})
		for range cap(p.fetches.taken) {
			hung, _ := counted(t, p, time.Hour, 0)
			hung.soon()
		}
		synctest.Wait()
		background, backgroundRuns := counted(t, p, 0, 0)
		background.soon()
		awaited, awaitedRuns := counted(t, p, 0, 0)
		awaited.fresh()
		if synctest.Wait(); backgroundRuns.Load() != 0 || awaitedRuns.Load() != 1 {
			t.Error("only a run that somebody waits for may go without a place")
		}
		if time.Sleep(2 * p.fetches.lease); backgroundRuns.Load() != 1 {
			t.Error("the places were not given up")
		}
	})
}
