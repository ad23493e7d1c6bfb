package pool

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
)

// A call to an unknown tool refreshes the list at most this often.
const (
	missesPerSecond = 1
	missBurst       = 5
)

func (n *Node) backgroundPlaces() places {
	if n.isProgram() {
		return n.pool.launches
	}
	return n.pool.fetches
}

func (n *Node) makeLists() {
	n.misses = rate.NewLimiter(missesPerSecond, missBurst)
	n.pool.unlisted.Add(1)
	n.listed = sync.OnceFunc(func() { n.pool.unlisted.Add(-1) })
	n.lists = map[string]*list{catalog.Shared: {}}
	for caller := range n.credentials {
		n.lists[callerOwner(caller)] = &list{caller: caller}
	}
	for owner, l := range n.lists {
		l.init(n.ctx, n, owner, nil)
	}
}

// startListing gets the first lists. The shared one of an HTTP or hosted node
// comes with its first connection.
func (n *Node) startListing() {
	for owner, l := range n.lists {
		if owner != catalog.Shared || len(*n.replicas.Load()) == 0 {
			l.soon()
		}
	}
	if !n.isProgram() {
		return
	}
	cached := n.pool.options.Cache.Load(n.backend.Settings)
	if cached == nil {
		n.lists[catalog.Shared].soon()
		return
	}
	n.pool.options.Inspect(n.spec, "", cached)
	n.shelf.Put(catalog.Shared, cached)
	n.listed()
}

// connected learns from a new connection, before any call has used it.
func (n *Node) connected(ctx context.Context, s *session, declared call.Capabilities) {
	n.stateless.Store(!s.conn.Stateful())
	shared := n.lists[catalog.Shared]
	if !n.isProgram() {
		if s.key.owner == catalog.Shared {
			n.reconnected()
		}
		return
	}
	s.replica.markUp()
	// A cached list may be that of an older version, and a new process has nobody's state yet.
	isOld := time.Since(time.Unix(0, shared.fetchedAt.Load())) > n.spec.ListTTL
	if isOld && s.key.owner != catalog.Shared && declared == call.AllCapabilities {
		_, _ = shared.read(ctx, s) // the cached list stays if this fails
	}
}

func (s *session) toolsChanged() {
	n := s.replica.node
	if n.credentials[s.caller] != nil {
		n.lists[callerOwner(s.caller)].soon()
		return
	}
	if !n.isProgram() {
		n.lists[catalog.Shared].soon()
	}
	if s.key.replica == nil {
		s.ownToolsList.soon()
	}
}

func (n *Node) sharedListChanged(segment *catalog.Segment) {
	n.log.Debug("tools listed", "count", segment.Own)
	for _, s := range n.allSessions() {
		if s.key.replica == nil && n.credentials[s.caller] == nil && n.shelf.Get(s.key.owner) != nil {
			s.ownToolsList.soon()
		}
	}
	if n.isProgram() {
		if err := n.pool.options.Cache.Save(n.backend.Settings, segment); err != nil {
			n.log.Warn("could not cache the node's tools", "error", err)
		}
	}
}

// relist fetches the lists that have failed, and all of them after an outage,
// which may have been a restart with other tools.
func (n *Node) relist(wasDown bool) {
	for _, l := range n.lists {
		if (wasDown || l.failure.Load() != nil) && !n.isProgram() {
			l.soon()
		}
	}
}

// reconnected refreshes the shared list. One that is failing keeps to its
// backoff, since its own tries open and lose connections.
func (n *Node) reconnected() {
	if shared := n.lists[catalog.Shared]; shared.failure.Load() == nil {
		shared.soon()
	}
}

// listFor returns the list that does not depend on the caller's session.
func (n *Node) listFor(origin *call.Origin) *list {
	if n.credentials[origin.Caller.Name] != nil {
		return n.lists[callerOwner(origin.Caller.Name)]
	}
	return n.lists[catalog.Shared]
}

// Tools returns the tools as a client sees them, or nil if they are not known.
func (n *Node) Tools(origin *call.Origin) *catalog.Segment {
	owner := n.listFor(origin).owner
	if owner == catalog.Shared && !n.stateless.Load() && n.shelf.HasOwn() {
		if own := n.shelf.Get(n.sessionOwner(origin)); own != nil {
			return own
		}
	}
	return n.shelf.Get(owner)
}

// AwaitTools is Tools, but waits for a list that is not known yet. It fails
// with the reason if the node does not give one.
func (n *Node) AwaitTools(ctx context.Context, request *call.Request) (*catalog.Segment, error) {
	if segment := n.Tools(&request.Origin); segment != nil {
		return segment, nil
	}
	if !n.admitsAny() {
		return nil, n.noReplica()
	}
	err := n.awaitRun(ctx, request, n.listFor(&request.Origin).join())
	if segment := n.Tools(&request.Origin); segment != nil {
		return segment, nil
	}
	if err == nil {
		err = errRemoved
	}
	return nil, err
}

// RefreshAfterMiss fetches a client's list again, unless that has been done too often lately.
func (n *Node) RefreshAfterMiss(ctx context.Context, request *call.Request) {
	l := n.listFor(&request.Origin)
	if !n.admitsAny() {
		return
	}
	own := n.existing(sessionKey{owner: n.sessionOwner(&request.Origin)})
	var lists []*list
	if own == nil || !n.isProgram() {
		lists = append(lists, l)
	}
	if own != nil && l.owner == catalog.Shared {
		lists = append(lists, &own.ownToolsList)
	}
	allowed := n.misses.Allow()
	for _, l := range lists {
		// A refresh that fails leaves the miss a miss.
		if allowed {
			_ = n.awaitRun(ctx, request, l.fresh())
		} else if latest := l.latest(); latest != nil {
			_ = n.awaitRun(ctx, request, latest)
		}
	}
}

// Refresh fetches the shared list, and waits for it.
func (n *Node) Refresh(ctx context.Context) error {
	return n.awaitRun(ctx, nil, n.lists[catalog.Shared].fresh())
}

func (n *Node) awaitRun(ctx context.Context, request *call.Request, r *run) error {
	if err := n.await(ctx, request, r.done); err != nil {
		return err
	}
	return r.err
}

func (n *Node) admitsAny() bool {
	return slices.ContainsFunc(*n.replicas.Load(), func(r *replica) bool { return r.breaker.state() != gobreaker.StateOpen })
}
