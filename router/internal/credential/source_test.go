package credential

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"
)

// slowIssuer takes a second to give a token that lasts an hour.
type slowIssuer struct {
	asked atomic.Int64
	down  atomic.Bool
}

func (i *slowIssuer) source(t *testing.T) *Source {
	source := newSource("n", func(context.Context, string) (token, error) {
		n := i.asked.Add(1)
		time.Sleep(time.Second)
		if i.down.Load() {
			return token{}, errors.New("down")
		}
		return issuedNow(&oauth2.Token{AccessToken: fmt.Sprint(n), Expiry: time.Now().Add(time.Hour)}), nil
	}, quiet)
	t.Cleanup(source.Close)
	return source
}

func TestCallsShareOneRequestAndNeverWaitForARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var issuer slowIssuer
		source := issuer.source(t)
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() { mustToken(t, source) })
			time.Sleep(10 * time.Millisecond)
		}
		calls.Wait()
		for range 2 * 3600 {
			time.Sleep(time.Second)
			before := time.Now()
			if mustToken(t, source); time.Since(before) > 0 {
				t.Fatal("a call waited")
			}
		}
		if n := issuer.asked.Load(); n != 3 {
			t.Errorf("%d tokens in two hours, want 3", n)
		}
	})
}

func TestTokenOutlastsAnOutageButNotItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var issuer slowIssuer
		source := issuer.source(t)
		first := mustToken(t, source)
		issuer.down.Store(true)
		if time.Sleep(59 * time.Minute); mustToken(t, source) != first {
			t.Error("the token was dropped early")
		}
		time.Sleep(time.Minute)
		for range 1000 {
			if _, err := source.Token(t.Context()); err == nil {
				t.Fatal("an expired token was used")
			}
		}
		if n := issuer.asked.Load(); n > 20 {
			t.Errorf("the issuer was asked %d times", n)
		}
		issuer.down.Store(false)
		if time.Sleep(minRetry); mustToken(t, source) == first {
			t.Error("no new token")
		}
	})
}

func TestNodeThatRefusesEveryTokenDoesNotFloodTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var issuer slowIssuer
		source := issuer.source(t)
		for range 1000 {
			source.Reject(mustToken(t, source))
		}
		if n := issuer.asked.Load(); n != 1+rejectBurst {
			t.Errorf("the issuer was asked %d times", n)
		}
	})
}
