// Package access_test proves, through a whole gateway, that callers get what
// their keys, tokens and rules give them and nothing more.
package access_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

const (
	modern = wire.Revision("2026-07-28")
	legacy = wire.Revision("2025-11-25")

	opsKey = "ops-key-0123456789abcdef"
	annKey = "ann-key-0123456789abcdef"
	ops    = "{name: ops, key: " + opsKey + ", admin: true}"
)

// keys returns the config of ops, and of ann with these rights.
func keys(rights string) string {
	return fmt.Sprintf("keys: [%s, {name: ann, key: %s, %s}]\n", ops, annKey, rights)
}

// addTool adds a tool that answers with its name, and counts its runs.
func addTool(server *mcp.Server, name string, hints *mcp.ToolAnnotations, runs *atomic.Int64) {
	tool := &mcp.Tool{Name: name, Description: "Does " + name + " for an item", InputSchema: map[string]any{"type": "object"}, Annotations: hints}
	server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		runs.Add(1)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran " + name}}}, nil
	})
}

func addResource(server *mcp.Server, name string) {
	server.AddResource(&mcp.Resource{Name: name, URI: "test:///doc"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test:///doc", Text: name}}}, nil
	})
}

// servePets returns the config of a node with a read-only, a plain and a
// destructive tool and a resource, and the count of its tools' runs.
func servePets(t testing.TB) (config string, runs *atomic.Int64) {
	server, runs := gatewaytest.NewServer(modern, nil), &atomic.Int64{}
	addTool(server, "get", &mcp.ToolAnnotations{ReadOnlyHint: true}, runs)
	addTool(server, "add", nil, runs)
	addTool(server, "drop", &mcp.ToolAnnotations{DestructiveHint: new(true)}, runs)
	addResource(server, "care sheet")
	return fmt.Sprintf("nodes: [{id: pets, url: %q}]\n", gatewaytest.ServeNode(t, modern, server)), runs
}

func lacks(t testing.TB, what, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if at := strings.Index(text, word); at >= 0 {
			t.Errorf("%s shows %q: …%.400s", what, word, text[max(at-200, 0):])
		}
	}
}
