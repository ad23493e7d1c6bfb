package credential

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/time/rate"
)

const (
	// minRetry is how long a failure answers for every call.
	minRetry = time.Second
	maxRetry = 5 * time.Minute
	// A node that refuses every token must not cost the issuer one for each call.
	rejectBurst, rejectEvery = 3, 5 * time.Second
)

var errClosed = errors.New("the node is closed")

// token is an access token. Zero times mean that it does not expire.
type token struct {
	Value   string    `json:"value"`
	RenewAt time.Time `json:"renew_at"`
	Expires time.Time `json:"expires"`
}

// issuedNow plans the life of a new token, which ends a little early so that
// it does not expire on its way to the node.
func issuedNow(issued *oauth2.Token) token {
	if issued.Expiry.IsZero() {
		return token{Value: issued.AccessToken}
	}
	life := time.Until(issued.Expiry)
	// Without a monotonic reading, the times also pass while the machine sleeps.
	expiry := issued.Expiry.Round(0)
	return token{issued.AccessToken, expiry.Add(-life / 4), expiry.Add(-min(life/10, 10*time.Second))}
}

func (t token) usable() bool { return t.Value != "" && !passed(t.Expires) }

func passed(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

// grant returns a token other than rejected. One Source calls it, one call at a time.
type grant func(ctx context.Context, rejected string) (token, error)

// Source holds one node's token in memory, and renews it before it expires.
type Source struct {
	node    string
	grant   grant
	log     *slog.Logger
	rejects *rate.Limiter
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu       sync.RWMutex
	token    token
	rejected string
	failure  error
	failedAt time.Time
	renewing bool
	// renewed is closed, and replaced, after each attempt.
	renewed chan struct{}
}

func newSource(node string, grant grant, log *slog.Logger) *Source {
	ctx, stop := context.WithCancel(context.Background())
	s := &Source{
		node: node, grant: grant, log: log, stop: stop,
		rejects: rate.NewLimiter(rate.Every(rejectEvery), rejectBurst),
		wake:    make(chan struct{}, 1), stopped: make(chan struct{}), renewed: make(chan struct{}),
	}
	go s.keepFresh(ctx)
	return s
}

// Token returns the bearer token. It waits only if there is none to use.
func (s *Source) Token(ctx context.Context) (string, error) {
	for waited := false; ; waited = true {
		s.mu.RLock()
		current, failure, failedAt, renewed := s.token, s.failure, s.failedAt, s.renewed
		usable := current.usable()
		failed := failure != nil && (waited || time.Since(failedAt) < minRetry)
		if !usable && !failed && !s.renewing {
			s.renewSoon()
		}
		s.mu.RUnlock()
		if usable {
			return current.Value, nil
		}
		if failed {
			return "", failure
		}
		select {
		case <-renewed:
		case <-s.stopped:
			return "", errClosed
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// Reject says that the node answered 401 to the token, so that Token gets another.
func (s *Source) Reject(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value != "" && value == s.token.Value && s.rejects.Allow() {
		s.token, s.rejected, s.failure = token{}, value, nil
	}
}

// Close stops renewing. It lets a refresh that is under way be stored first.
func (s *Source) Close() {
	s.stop()
	<-s.stopped
}

func (s *Source) renewSoon() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Source) keepFresh(ctx context.Context) {
	defer close(s.stopped)
	var due <-chan time.Time
	retry := minRetry
	for {
		select {
		case <-s.wake:
		case <-due:
		case <-ctx.Done():
			return
		}
		next, err := s.renew(ctx)
		switch {
		case err != nil:
			due, retry = time.After(retry), min(2*retry, maxRetry)
		case next.RenewAt.IsZero():
			due, retry = nil, minRetry
		default:
			due, retry = time.After(max(time.Until(next.RenewAt), minRetry)), minRetry
		}
	}
}

func (s *Source) renew(ctx context.Context) (token, error) {
	s.mu.Lock()
	rejected := s.rejected
	s.renewing = true
	select {
	case <-s.wake: // This attempt serves every request so far.
	default:
	}
	s.mu.Unlock()
	next, err := s.grant(ctx, rejected)
	if err == nil && !next.usable() {
		err = errors.New("the issuer's token has already expired")
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.renewed)
	s.renewed, s.renewing = make(chan struct{}), false
	switch {
	case err != nil:
		s.fail(ctx, err)
	case s.rejected == rejected || s.rejected != next.Value:
		s.token, s.rejected, s.failure = next, "", nil
	}
	return next, err
}

// fail keeps the token in hand for as long as it lasts, unless its sign-in is gone.
func (s *Source) fail(ctx context.Context, err error) {
	if s.failure == nil && ctx.Err() == nil {
		s.log.Warn("no new token for a node", "node", s.node, "error", err)
	}
	if errors.Is(err, errNotSignedIn) {
		s.token = token{}
	}
	s.failure, s.failedAt = fmt.Errorf("get a token for node %s: %w", s.node, err), time.Now()
}

func (s *Source) closed() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}
