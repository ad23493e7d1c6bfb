package pool

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"mcpedge/discovery"
)

// errUncounted is reported for an attempt that says nothing of the node's health.
var errUncounted = errors.New("neither a success nor a fault")

// breaker is a replica's circuit breaker.
type breaker struct {
	settings discovery.Breaker
	log      *slog.Logger
	// gobreaker cannot be closed from outside, so a probe replaces it.
	current  atomic.Pointer[gobreaker.TwoStepCircuitBreaker[struct{}]]
	openedAt atomic.Int64
}

func (b *breaker) reset() {
	b.current.Store(gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     b.settings.Cooldown,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return int(counts.ConsecutiveFailures) >= b.settings.Failures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errUncounted) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if to != gobreaker.StateOpen {
				return
			}
			if b.openedAt.Store(time.Now().UnixNano()); from == gobreaker.StateClosed {
				b.log.Warn("circuit breaker opened", "failures", b.settings.Failures)
			}
		},
	}))
}

// allow admits an attempt, whose outcome must then be reported once.
func (b *breaker) allow() (report func(error), admitted bool) {
	report, err := b.current.Load().Allow()
	return report, err == nil
}

func (b *breaker) state() gobreaker.State { return b.current.Load().State() }

func (b *breaker) timeLeft() time.Duration {
	return max(0, b.settings.Cooldown-time.Since(time.Unix(0, b.openedAt.Load())))
}

// strike counts a fault that no call met.
func (b *breaker) strike(fault error) {
	if report, admitted := b.allow(); admitted {
		report(fault)
	}
}

// probePassed closes the breaker. A node that has passed its probes all along,
// and fails only calls, must first sit out the cooldown.
func (b *breaker) probePassed(recovered bool) {
	state := b.state()
	if recovered || state == gobreaker.StateHalfOpen {
		if b.reset(); state != gobreaker.StateClosed {
			b.log.Info("circuit breaker closed")
		}
	}
}
