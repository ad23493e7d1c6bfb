package pool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcpedge/discovery"
	"mcpedge/nodes"
	"mcpedge/router/internal/access"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/upstream"
)

// sessionKey finds a session. One that holds state has only an owner, and
// stays on its replica. One without state is there for each replica; the one
// that has no owner either is the gateway's own, for probes and lists too.
type sessionKey struct {
	owner   string
	replica *replica
}

// session is one connection to a replica, from its dialling to its end.
type session struct {
	key     sessionKey
	replica *replica
	// caller is who it was opened for, if anybody.
	caller string

	// conn or err is set when ready is closed.
	ready chan struct{}
	conn  *upstream.Conn
	err   error

	// retired ends when the session takes no more calls, and close ends those it has.
	retired      context.Context
	markRetired  context.CancelFunc
	close        context.CancelFunc
	ownToolsList list

	crash sync.Once
	// doubted is set while the session is being checked after a fault.
	doubted atomic.Bool

	// Guarded by the node's mutex.
	users    int
	lastUsed time.Time
}

func (n *Node) existing(key sessionKey) *session {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.sessions[key]
}

func (n *Node) allSessions() []*session {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.sessions))
}

// acquire returns the session for a key, which it opens on r if there is
// none. The origin is nil for the gateway's own. The session must be released.
func (n *Node) acquire(key sessionKey, r *replica, origin *call.Origin) (*session, error) {
	for {
		if s := n.acquireIfRoom(key, r, origin); s != nil {
			return s, nil
		}
		idlest := idlest(n.allSessions())
		if idlest == nil {
			return nil, call.Errorf(nodes.Overloaded, "All of the node's %d sessions are busy (max_sessions)", n.spec.MaxSessions).RetryIn(time.Second)
		}
		idlest.retire()
	}
}

func (n *Node) acquireIfRoom(key sessionKey, r *replica, origin *call.Origin) *session {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.sessions[key]
	if s == nil {
		if key.owner != catalog.Shared && n.ownedSessions() >= n.spec.MaxSessions {
			return nil
		}
		s = n.openSession(key, r, origin)
	}
	s.users++
	return s
}

func (n *Node) ownedSessions() int {
	count := len(n.sessions)
	for _, r := range *n.replicas.Load() {
		if n.sessions[sessionKey{replica: r}] != nil {
			count--
		}
	}
	return count
}

// openSession is called with the node's mutex held.
func (n *Node) openSession(key sessionKey, r *replica, origin *call.Origin) *session {
	s := &session{key: key, replica: r, ready: make(chan struct{})}
	ctx, cancel := context.WithCancel(n.pool.ctx)
	s.close = cancel
	s.retired, s.markRetired = context.WithCancel(ctx)
	options := upstream.Options{
		Capabilities: call.AllCapabilities, Limits: n.pool.options.Limits, Timeouts: n.spec.Timeouts,
		Log: r.log, Output: &n.Output, Progress: n.preparation.report, ToolsChanged: s.toolsChanged,
		LegacyFirst: n.prefersLegacy(origin),
	}
	var client context.Context
	if origin != nil && key.owner != catalog.Shared {
		s.caller = origin.Caller.Name
		options.Header, options.Private = n.credentials[s.caller], n.spec.Share != discovery.ShareAll
		if key.replica == nil && n.spec.Share == discovery.ShareClient && origin.Session != nil {
			// A node that serves one client may as well know what that client can do.
			client, options.Capabilities = origin.Session.Context(), origin.Capabilities
		}
	}
	s.ownToolsList.init(s.retired, n, key.owner, s)
	if !n.pool.spawn(func() { s.live(ctx, client, options) }) {
		s.err = errRemoved
		close(s.ready)
		return s
	}
	if n.open++; r.retired() {
		s.markRetired() // it serves the call that has come just too late, and no other
	} else {
		n.sessions[key] = s
	}
	return s
}

// prefersLegacy lets a process meet the era that it would without the gateway:
// a server of both eras may be able to ask its questions in only one.
func (n *Node) prefersLegacy(origin *call.Origin) bool {
	if n.spec.PreferEra == "" {
		return n.isProgram() && origin != nil && origin.Legacy
	}
	return n.spec.PreferEra == discovery.EraLegacy
}

// live dials, and closes the connection when the session is over.
func (s *session) live(ctx, client context.Context, options upstream.Options) {
	r, n := s.replica, s.replica.node
	defer n.sessionClosed()
	defer s.close()
	if n.isProgram() {
		leave, err := n.pool.processes.enter(ctx, s)
		if err != nil {
			s.fail(err)
			return
		}
		defer leave()
	}
	conn, err := r.dial(ctx, options)
	if err != nil {
		s.fail(err)
		return
	}
	s.conn = conn
	n.connected(ctx, s, options.Capabilities)
	close(s.ready)
	s.watch(ctx, client)
	s.retire()
	if ctx.Err() == nil {
		s.lost(context.Cause(conn.Life()))
	}
	conn.Close()
	s.ownToolsList.discard()
	if r.retired() {
		r.dropIdleConnections()
	}
}

func (s *session) fail(err error) {
	s.err = err
	s.retire()
	close(s.ready)
}

// watch returns when the session is closed or its connection has ended.
func (s *session) watch(ctx, client context.Context) {
	n := s.replica.node
	if client != nil {
		defer context.AfterFunc(client, s.retire)()
	}
	var idle <-chan time.Time
	if s.key.owner != catalog.Shared {
		idle = time.After(n.spec.IdleStop)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.conn.Life().Done():
			return
		case <-idle:
			left := n.spec.IdleStop - s.idleFor()
			if idle = time.After(left); left <= 0 {
				s.retire()
				idle = nil
			}
		}
	}
}

// lost handles the end of a connection that the gateway did not close.
func (s *session) lost(cause error) {
	if n := s.replica.node; n.isProgram() {
		s.crashed(cause)
	} else {
		s.replica.log.Debug("session lost", "error", cause)
		n.reconnected() // it may have been restarted with other tools
	}
}

// crashed counts the failure of the session's process once, however many calls meet it.
func (s *session) crashed(cause error) { s.crash.Do(func() { s.replica.crashed(cause) }) }

func (s *session) retain() {
	s.replica.node.mu.Lock()
	defer s.replica.node.mu.Unlock()
	s.users++
}

func (s *session) release() {
	n := s.replica.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if s.users--; s.key.owner != catalog.Shared {
		s.lastUsed = time.Now()
	}
	s.closeIfDone()
}

// retire takes the session out of the table. It closes when its calls have finished.
func (s *session) retire() {
	n := s.replica.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.sessions[s.key] == s {
		delete(n.sessions, s.key)
	}
	s.markRetired()
	s.closeIfDone()
}

func (s *session) closeIfDone() {
	if s.users == 0 && s.retired.Err() != nil && !s.connEnded() {
		s.close()
	}
}

func (s *session) isReady() bool {
	select {
	case <-s.ready:
		return s.err == nil
	default:
		return false
	}
}

// connEnded keeps a connection that broke from being taken for one that was closed.
func (s *session) connEnded() bool { return s.isReady() && s.conn.Life().Err() != nil }

// idleFor returns 0 for a session that is in use, or is the gateway's own.
func (s *session) idleFor() time.Duration {
	s.replica.node.mu.Lock()
	defer s.replica.node.mu.Unlock()
	if s.users > 0 || s.key.owner == catalog.Shared || s.retired.Err() != nil {
		return 0
	}
	return max(time.Since(s.lastUsed), 1)
}

// idlest returns the session that has been idle for longest, or nil if all are in use.
func idlest(sessions []*session) *session {
	var found *session
	var longest time.Duration
	for _, s := range sessions {
		if idle := s.idleFor(); idle > longest {
			found, longest = s, idle
		}
	}
	return found
}

// onOwnSession runs do on a session that no client's calls use, or that holds
// no state. It is the gateway's own, or has a caller's credentials.
func (n *Node) onOwnSession(ctx context.Context, r *replica, caller string, do func(*session) error) error {
	key := sessionKey{replica: r}
	var origin *call.Origin
	if caller != "" {
		key.owner, origin = callerOwner(caller), &call.Origin{Caller: &access.Caller{Name: caller}}
	}
	for renewed := false; ; renewed = true {
		s, err := n.acquire(key, r, origin)
		if err != nil {
			return err
		}
		if err = n.await(ctx, nil, s.ready); err == nil {
			if err = s.err; err == nil {
				err = do(s)
			}
		}
		stale := errors.Is(err, upstream.ErrStale)
		if stale || n.isProgram() { // a process is not kept for this alone
			s.retire()
		}
		if s.release(); !stale || renewed {
			return err
		}
	}
}
