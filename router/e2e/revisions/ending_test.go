package revisions_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	. "mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

// The end of a client's session ends both its call and its session at the node, and the cancellation must get there first.
func TestEndOfASessionCancelsItsCallAtTheNode(t *testing.T) {
	running, cancelled := make(chan struct{}, 1), make(chan struct{}, 1)
	server := NewServer(wire.Rev20251125, nil)
	server.AddTool(&mcp.Tool{Name: "wait", InputSchema: anyObject}, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		running <- struct{}{}
		select {
		case <-ctx.Done():
			cancelled <- struct{}{}
		case <-t.Context().Done():
		}
		return text("ended"), nil
	})
	gateway := startWith(t, wire.Rev20251125, server)
	for range 10 {
		client, replied := gateway.Initialize("{}"), make(chan Reply, 1)
		go func() { replied <- client.Call("n", "wait", "{}") }()
		Receive(t, "the call", running)
		Equal(t, "DELETE", client.Do(http.MethodDelete, "/mcp", "").Status, http.StatusNoContent)
		Receive(t, "the cancellation", cancelled)
		Equal(t, "the call failed", Receive(t, "the reply", replied).Failed(), true)
	}
}
