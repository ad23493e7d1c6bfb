// Package stored_test runs the features that use the store through a whole
// gateway: pins, credentials toward nodes and the tool registry.
package stored_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	keys   = "keys: [{name: ops, key: " + opsKey + ", admin: true}, {name: ann, key: " + annKey + "}]\n"
)

// addTool adds a tool that answers with its description.
func addTool(server *mcp.Server, name, description string) {
	server.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: description}}}, nil
		})
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Errorf("%q in %.1500q", word, text)
		}
	}
}

// cli returns a function that runs the built binary as the admin, and returns its output and any failure.
func cli(t *testing.T, g *gatewaytest.Gateway) func(args ...string) string {
	binary := gatewaytest.Binary(t)
	return func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), binary, args...)
		cmd.Dir, cmd.Env = filepath.Dir(g.ConfigFile), append(os.Environ(), "MCPEDGE_URL="+g.URL, "MCPEDGE_KEY="+opsKey)
		output, err := cmd.CombinedOutput()
		if err != nil {
			return string(output) + err.Error()
		}
		return string(output)
	}
}

func TestNoStoreUnlessAFeatureNeedsIt(t *testing.T) {
	g := gatewaytest.Start(t, "store: ./unused.db\n")
	gatewaytest.Contains(t, g.Do("GET", "/api/pins", "").Body, "pin: true")
	gatewaytest.Contains(t, g.Do("POST", "/api/register-tool", "{}").Body, "enabled: true")
	if _, err := os.Stat(filepath.Join(filepath.Dir(g.ConfigFile), "unused.db")); err == nil {
		t.Error("the store was opened")
	}
}
