package gate

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
)

func TestShares(t *testing.T) {
	for total, want := range map[int]int{1: 1, 2: 1, 4: 3, 5: 3, 16: 12, 1024: 768} {
		if got := shareOf(total); got != want {
			t.Errorf("the share of %d is %d, want %d", total, got, want)
		}
	}
}

func TestOneCallerLeavesPlacesAndQueueToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fair := NewFair(4, 4)
		ctx, end := context.WithCancel(t.Context())
		var tasks sync.WaitGroup
		try := func(caller string, times int) (entered, refused int) {
			outcomes := make(chan bool, times)
			for range times {
				tasks.Go(func() {
					leave, ok := fair.Enter(ctx, caller)
					if outcomes <- ok; ok {
						<-ctx.Done()
						leave()
					}
				})
				synctest.Wait()
			}
			for range len(outcomes) {
				if <-outcomes {
					entered++
				} else {
					refused++
				}
			}
			return entered, refused
		}
		if entered, refused := try("ann", 10); entered != 3 || refused != 4 {
			t.Errorf("ann: %d entered and %d were refused; want 3 inside, 3 waiting and 4 refused", entered, refused)
		}
		if entered, refused := try("bob", 3); entered != 1 || refused != 1 {
			t.Errorf("bob: %d entered and %d were refused; want 1 inside, 1 waiting and 1 refused", entered, refused)
		}
		end()
		if tasks.Wait(); len(fair.shares) != 0 || len(fair.all.places) != 0 {
			t.Errorf("%d shares and %d places are left", len(fair.shares), len(fair.all.places))
		}
	})
}
