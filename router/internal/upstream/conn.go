// Package upstream faces nodes: one MCP connection, in any revision, over
// Streamable HTTP, HTTP+SSE, stdio or memory.
package upstream

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcpedge/discovery"
	"mcpedge/nodes"
	"mcpedge/router/internal/call"
	"mcpedge/router/internal/wire"
)

// ErrStale is in the error of a request that did not run because the
// connection has ended, or because the node has forgotten it. The request can
// be sent again on a new connection.
var ErrStale = errors.New("the connection is no longer valid")

// Dialer opens connections to one address of a node.
type Dialer interface {
	// Dial connects and shakes hands. The context bounds only that.
	Dial(ctx context.Context, options Options) (*Conn, error)
}

// Options are the settings of one connection.
type Options struct {
	Capabilities call.Capabilities
	Limits       wire.Limits
	Timeouts     discovery.Timeouts
	// LegacyFirst picks a legacy revision where the node speaks both kinds.
	LegacyFirst bool
	// Private is set if all calls on the connection come from one caller.
	Private bool
	// Header holds a caller's own HTTP headers for the node.
	Header http.Header
	Log    *slog.Logger
	// Output takes a process's stderr, and whatever on its stdout is no message.
	Output io.Writer
	// Progress hears how the preparation of a process goes.
	Progress func(message string)
	// ToolsChanged is called when the tool list has changed, or may have
	// changed unheard. It must not block.
	ToolsChanged func()
}

// transport carries a connection's messages.
type transport interface {
	// exchange sends a request and returns its response. It gives the
	// exchange whatever else it can tell belongs to it, and the rest to route.
	exchange(x *exchange) (*wire.Message, error)
	// send delivers a notification or a response.
	send(ctx context.Context, message *wire.Message) error
	// close frees the transport, after the connection has ended.
	close()
}

// Conn is one connection to a node. Many calls can use it at once.
type Conn struct {
	// Node is what the handshake told.
	Node call.Description

	options   Options
	transport transport
	revision  wire.Revision
	// private is set if the node keeps state for this connection.
	private bool
	// probe replaces the protocol's own health check.
	probe func(context.Context) error

	// life ends with the connection, and its cause says why.
	life    context.Context
	end     context.CancelCauseFunc
	closing sync.Once
	lastID  atomic.Int64

	// settings serialises the requests that change a legacy session, and guards what they set.
	settings   chan struct{}
	logLevel   call.LogLevel
	subscribed map[string]int

	mu        sync.Mutex
	tasks     sync.WaitGroup
	pending   map[int64]*exchange
	questions map[string]context.CancelFunc
	abandoned abandonedCalls
	unsent    int           // messages of sendLater
	allSent   chan struct{} // closed when unsent is 0 again
	arrival   chan struct{} // closed by the next call, if a question waits for one
}

func newConn(options Options) *Conn {
	c := &Conn{options: options, pending: map[int64]*exchange{}, settings: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// Revision returns the revision that was agreed on.
func (c *Conn) Revision() wire.Revision { return c.revision }

// Stateful reports whether the node keeps state for this connection: a
// session, or a whole process.
func (c *Conn) Stateful() bool { return c.private }

// Life returns a context that ends with the connection. Its cause says why.
func (c *Conn) Life() context.Context { return c.life }

var errClosed = call.Errorf(nodes.Unavailable, "The gateway closed its connection to the node")

// Close ends the connection, with its session or process, and waits for that.
func (c *Conn) Close() {
	c.closing.Do(func() {
		c.flush()
		c.mu.Lock()
		c.end(errClosed)
		c.mu.Unlock()
		c.transport.close()
		c.tasks.Wait()
	})
}

// spawn runs a task that Close waits for. It does nothing once the connection has ended.
func (c *Conn) spawn(task func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return false
	}
	c.tasks.Go(task)
	return true
}

// Call sends a request and returns the node's response, which may be a
// JSON-RPC error. Any other error than the context's is a *call.Error.
func (c *Conn) Call(ctx context.Context, request *call.Request) (*wire.Message, error) {
	c.applyLogLevel(ctx, request.LogLevel)
	reply, err := c.roundTrip(ctx, request, nil)
	if !c.isRemote() || !isRejection(reply, err) || !c.forgotten(ctx, request) {
		return reply, err
	}
	c.end(call.Errorf(nodes.Unavailable, "The node has forgotten the gateway's session").Because(err))
	if err == nil && request.Caller != nil && !refusedUnrun(reply) {
		return reply, nil
	}
	return nil, c.stale()
}

// isRemote reports whether the node can be restarted under the connection.
func (c *Conn) isRemote() bool {
	switch c.transport.(type) {
	case *httpTransport, *sseTransport:
		return true
	}
	return false
}

// Probe checks that the node answers. Any JSON-RPC response will do.
func (c *Conn) Probe(ctx context.Context) error {
	if c.probe != nil {
		return c.probe(ctx)
	}
	method := "ping"
	if c.revision.Modern() {
		method = "server/discover"
	}
	_, err := c.Call(ctx, &call.Request{Method: method})
	if status, ok := errors.AsType[statusError](err); ok && status.rejects() {
		return nil // it does not know the method, but Call has just seen it list its tools
	}
	return err
}

// stale returns the error for a request that was not sent, since the connection has ended.
func (c *Conn) stale() error {
	why := call.AsError(context.Cause(c.life))
	return call.Errorf(why.Code, "%s", why.Reason).Because(errors.Join(ErrStale, why.Cause))
}

// isRejection reports whether an answer could mean that the node no longer
// knows the session or speaks the revision. Servers say so in many ways.
func isRejection(reply *wire.Message, err error) bool {
	if err != nil {
		status, ok := errors.AsType[statusError](err)
		return ok && status.rejects()
	}
	return reply.Error != nil && (reply.ID == nil || reply.ErrorCode() == wire.CodeUnsupportedVersion ||
		strings.Contains(strings.ToLower(reply.ErrorText()), "session"))
}

// refusedUnrun tells the rejection of a session that was unknown when the
// request came from the error of a call that the session's end broke off.
func refusedUnrun(rejection *wire.Message) bool {
	text := strings.ToLower(rejection.ErrorText())
	return rejection.ID == nil || rejection.ErrorCode() == wire.CodeUnsupportedVersion ||
		slices.ContainsFunc([]string{"not found", "unknown", "invalid", "no valid", "no such", "missing", "not initialized"},
			func(words string) bool { return strings.Contains(text, words) })
}

// forgotten tells a lost session from the rejection of one request, by a
// second, harmless one. A wrong guess would drop a session's state or run a call twice.
func (c *Conn) forgotten(ctx context.Context, rejected *call.Request) bool {
	if rejected.Method == "tools/list" && rejected.Client == nil {
		return true
	}
	reply, err := c.roundTrip(ctx, &call.Request{Method: "tools/list"}, nil)
	return isRejection(reply, err) || errors.Is(err, ErrStale)
}

// applyLogLevel makes a legacy session at least as verbose as a call wants.
// The endpoint filters for each client.
func (c *Conn) applyLogLevel(ctx context.Context, level call.LogLevel) {
	if level == "" || c.revision.Modern() || c.Node.Capabilities.Get("logging") == nil {
		return
	}
	_ = c.changeSettings(ctx, func() error { // without the level, the call only lacks its logs
		if c.logLevel != "" && c.logLevel.Admits(level) {
			return nil
		}
		params := wire.Object{}.With("level", wire.String(string(level)))
		_, err := c.roundTrip(ctx, &call.Request{Method: "logging/setLevel", Params: params}, nil)
		if err == nil {
			c.logLevel = level
		}
		return err
	})
}

func (c *Conn) changeSettings(ctx context.Context, change func() error) error {
	select {
	case c.settings <- struct{}{}:
		defer func() { <-c.settings }()
		return change()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// sendLater delivers a notification or response without holding up the caller.
func (c *Conn) sendLater(message *wire.Message) {
	c.countUnsent(+1)
	if !c.spawn(func() {
		defer c.countUnsent(-1)
		c.sendNow(message)
	}) {
		c.countUnsent(-1)
	}
}

func (c *Conn) countUnsent(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsent == 0 {
		c.allSent = make(chan struct{})
	}
	if c.unsent += change; c.unsent == 0 {
		close(c.allSent)
	}
}

// flushPatience bounds the wait for a node to take the last cancellations.
const flushPatience = time.Second

// flush lets cancellations reach the node before its session ends, which alone need not stop a call.
func (c *Conn) flush() {
	c.mu.Lock()
	allSent := c.allSent
	c.mu.Unlock()
	if allSent == nil {
		return
	}
	select {
	case <-allSent:
	case <-time.After(flushPatience):
	}
}

func (c *Conn) sendNow(message *wire.Message) {
	ctx, cancel := context.WithTimeout(c.life, c.options.Timeouts.Connect)
	defer cancel()
	if err := c.transport.send(ctx, message); err != nil {
		c.options.Log.Debug("could not send to the node", "method", message.Method, "error", err)
	}
}
