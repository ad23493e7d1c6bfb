package pool

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestStartTakesThePlaceOfAProcessThatFallsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := processTable{places: make(chan struct{}, 1)}
		busy := &session{key: sessionKey{owner: "a"}, replica: &replica{node: &Node{}}, users: 1}
		busy.retired, busy.markRetired = context.WithCancel(t.Context())
		leave, err := table.enter(t.Context(), busy)
		if err != nil {
			t.Fatal(err)
		}
		busy.close = leave
		time.AfterFunc(120*time.Millisecond, busy.release)
		if _, err := table.enter(t.Context(), &session{}); err != nil {
			t.Error(err)
		}
	})
}
