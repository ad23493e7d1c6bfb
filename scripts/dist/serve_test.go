//go:build external && linux

package dist_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// servesACall has an installed binary do the gateway's main job: a client finds
// a node's tool through it, and calls that.
func servesACall(t *testing.T, binary string) {
	contains(t, run(t, "/", binary, "version"), "mcpedge v"+version+" ")
	transport := &mcp.StreamableClientTransport{Endpoint: serve(t, binary, "nodes: [{id: math, url: '"+mathNode(t)+"'}]")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	defer session.Close()
	call := func(tool, arguments string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		must(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	contains(t, call("list_nodes", `{}`), `"math"`)
	contains(t, call("list_node_tools", `{"node_id":"math"}`), "Adds two numbers")
	contains(t, call("call_node_tool", `{"node_id":"math","tool_name":"add","arguments":{"A":40,"B":2}}`), `{"Sum":42}`)
}

func mathNode(t *testing.T) string {
	type terms struct{ A, B int }
	type sum struct{ Sum int }
	server := mcp.NewServer(&mcp.Implementation{Name: "math", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "add", Description: "Adds two numbers"},
		func(_ context.Context, _ *mcp.CallToolRequest, in terms) (*mcp.CallToolResult, sum, error) {
			return nil, sum{in.A + in.B}, nil
		})
	node := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(node.Close)
	return node.URL
}

// serve runs the gateway, with no environment, in a folder that holds only its
// config, and returns its URL.
func serve(t *testing.T, binary, config string) string {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(config), 0o600))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	gateway := exec.CommandContext(ctx, binary, "serve", "--listen", "127.0.0.1:0")
	gateway.Dir, gateway.Env = dir, []string{}
	log, err := gateway.StderrPipe()
	must(t, err)
	must(t, gateway.Start())
	t.Cleanup(func() {
		_ = gateway.Process.Signal(os.Interrupt) // Wait tells how it went.
		_, _ = io.Copy(t.Output(), log)
		if err := gateway.Wait(); err != nil {
			t.Errorf("the gateway ended with %v", err)
		}
	})
	listening := regexp.MustCompile(`listening.*(http://127\.0\.0\.1:\d+/mcp)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		fmt.Fprintln(t.Output(), lines.Text())
		if found := listening.FindStringSubmatch(lines.Text()); found != nil {
			return found[1]
		}
	}
	t.Fatal("the gateway never listened")
	return ""
}
