package pool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"log/slog"
	"net"
	"net/url"
	"sync/atomic"

	"github.com/sony/gobreaker/v2"

	"mcpedge/discovery"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/upstream"
	"mcpedge/router/internal/wire"
)

// replica is one address of a node. A program or a hosted node has one without a URL.
type replica struct {
	node *Node
	url  string
	// address is the URL's host and port, which hold no secret. name tells
	// replicas apart, the same on every gateway, without showing where they are.
	address, name string
	log           *slog.Logger
	dialer        upstream.Dialer
	dialerErr     error
	breaker       breaker
	probes        chore
	cancel        context.CancelFunc

	revision atomic.Pointer[wire.Revision]
	inFlight atomic.Int64
	health   atomic.Int32
	// answered is set by each reply, and makes the next probe needless.
	answered     atomic.Bool
	lastFailure  atomic.Pointer[failure]
	failedProbes int // only the probes use it
	restarts     restartBackoff
}

func newReplica(n *Node, rawURL string) *replica {
	r := &replica{node: n, url: rawURL, log: n.log}
	if parsed, err := url.Parse(rawURL); err == nil && parsed.Host != "" {
		r.address = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), discovery.DefaultPort(parsed.Scheme)))
		r.log = n.log.With("address", r.address)
		sum := sha256.Sum256([]byte(r.address + parsed.Path))
		r.name = hex.EncodeToString(sum[:4])
	}
	r.dialer, r.dialerErr = n.newDialer(rawURL)
	r.breaker.settings, r.breaker.log = n.spec.Breaker, r.log
	r.breaker.reset()
	r.probes = chore{pool: n.pool, places: n.backgroundPlaces(), work: r.probe}
	r.probes.ctx, r.cancel = context.WithCancel(n.ctx)
	return r
}

// start begins to watch the replica. A program is left alone until it fails.
func (r *replica) start() {
	if !r.node.isProgram() {
		r.probes.soon()
	}
}

func (r *replica) usable() bool {
	return r.health.Load() != healthDown && r.breaker.state() != gobreaker.StateOpen
}

func (r *replica) retired() bool { return r.probes.ctx.Err() != nil }

func (r *replica) retire() {
	r.cancel()
	r.probes.stop()
	for _, s := range r.node.allSessions() {
		if s.replica == r {
			s.retire()
		}
	}
	r.dropIdleConnections()
}

func (r *replica) dropIdleConnections() {
	if closer, ok := r.dialer.(io.Closer); ok && r.dialerErr == nil {
		closer.Close()
	}
}

// dial opens a connection, after any wait that a crashing program has earned.
func (r *replica) dial(ctx context.Context, options upstream.Options) (*upstream.Conn, error) {
	if r.dialerErr != nil {
		return nil, call.Outagef("The node's settings cannot be used").Because(r.dialerErr)
	}
	if err := r.restarts.wait(ctx, r.lastFailure.Load()); err != nil {
		return nil, err
	}
	conn, err := r.dialer.Dial(ctx, options)
	if err == nil {
		r.revision.Store(new(conn.Revision()))
	} else if r.node.isProgram() && ctx.Err() == nil {
		r.crashed(err)
	}
	return conn, err
}
