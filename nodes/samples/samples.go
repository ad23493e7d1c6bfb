// Package samples lists the sample nodes, and serves each over HTTP in the way that suits it.
package samples

import (
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/nodes/samples/clock"
	"mcpedge/nodes/samples/math"
	"mcpedge/nodes/samples/notes"
	"mcpedge/nodes/samples/text"
)

const (
	firstSessionlessRevision = "2026-07-28"
	sessionTimeout           = time.Hour
)

// Sample is one sample node.
type Sample struct {
	Name string
	// Port is where the checked-in config.yaml expects it.
	Port int
	New  func() *mcp.Server
	// Handler serves the server as Streamable HTTP.
	Handler func(*mcp.Server) http.Handler
}

// All returns the samples, in the order of their ports.
func All() []Sample {
	return []Sample{
		{Name: "math", Port: 8001, New: math.New, Handler: sessionless},
		{Name: "text", Port: 8002, New: text.New, Handler: sessionless},
		{Name: "clock", Port: 8003, New: clock.New, Handler: cancellable},
		{Name: "notes", Port: 8004, New: notes.New, Handler: withSessions},
	}
}

// sessionless serves every revision.
func sessionless(server *mcp.Server) http.Handler {
	return streamable(server, &mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
}

// withSessions serves the revisions that have sessions.
func withSessions(server *mcp.Server) http.Handler {
	return streamable(server, &mcp.StreamableHTTPOptions{SessionTimeout: sessionTimeout})
}

// cancellable serves every revision, and gives the older ones a session: they
// cancel by a second request, which finds its call only within one.
func cancellable(server *mcp.Server) http.Handler {
	modern, legacy := sessionless(server), withSessions(server)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("MCP-Protocol-Version") >= firstSessionlessRevision {
			modern.ServeHTTP(w, r)
			return
		}
		legacy.ServeHTTP(w, r)
	})
}

func streamable(server *mcp.Server, options *mcp.StreamableHTTPOptions) http.Handler {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
	return http.NewCrossOriginProtection().Handler(handler)
}
