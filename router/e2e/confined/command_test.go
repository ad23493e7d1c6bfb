//go:build external && linux

package confined

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/router/internal/gatewaytest"
)

// shellServer has one tool, whose result is the output of $SCRIPT.
const shellServer = `#!/bin/sh
while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[{"name":"run","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"'$(sh -c "$SCRIPT" </dev/null | tr '\n' ' ')'"}]}' ;;
	*) answer='"error":{"code":-32601,"message":"no such method"}' ;;
	esac
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'"$id,$answer}"
done
`

func TestAConfinedCommandCannotReachTheGateway(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	gatewaytest.Must(t, os.WriteFile(filepath.Join(dir, "server"), []byte(shellServer), 0o755))
	mock := gatewaytest.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "mock") }))
	node := gatewaytest.ServeNode(t, "2025-11-25", mcp.NewServer(&mcp.Implementation{Name: "node"}, nil))
	g := gatewaytest.StartIn(t, dir, "nodes: []")
	host := func(address string) string { return strings.Split(address, "/")[2] }
	script := fmt.Sprintf("ls %s; for url in %s %s/health %s; do busybox wget -qO- \"$url\" 2>&1 | sed s/.*403.*/refused/; done", dir, mock, g.URL, node)
	g.Reload(fmt.Sprintf(`
nodes:
  - %s
  - {id: sh, command: ./server, sandbox: true, read_only: [.], network: [%q, %q, %q], env: {SCRIPT: %q}}`,
		node, host(mock), host(g.URL), host(node), script))
	if got := g.MustCall("sh", "run", "{}"); got != "server mock refused refused " {
		t.Errorf("got %q", got)
	}
}
