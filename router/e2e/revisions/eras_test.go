package revisions_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	. "mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

const childEra = "CHILD_ERA"

// tellingServer has a tool that tells the revision it is called in. Without any, it speaks all.
func tellingServer(revisions ...string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "telling"}, &mcp.ServerOptions{SupportedProtocolVersions: revisions})
	server.AddTool(&mcp.Tool{Name: "revision", InputSchema: anyObject}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text(r.ProtocolVersion()), nil
	})
	return server
}

func TestProcessMeetsTheEraOfItsClient(t *testing.T) {
	const legacy, modern = wire.Rev20251125, wire.Rev20260728
	if era := os.Getenv(childEra); era != "" {
		revisions := map[string][]string{"modern": {string(modern)}}[era]
		Must(t, tellingServer(revisions...).Run(t.Context(), &mcp.StdioTransport{}))
		return
	}
	self, err := os.Executable()
	Must(t, err)
	for _, c := range []struct {
		speaks, setting string
		client, want    wire.Revision
	}{
		{"both", "", legacy, legacy},
		{"both", "", modern, modern},
		{"both", "prefer_era: modern", legacy, modern},
		{"both", "prefer_era: legacy", modern, legacy},
		{"modern", "", legacy, modern},
	} {
		config := fmt.Sprintf("nodes: [{id: n, command: '%s', args: ['-test.run=^%s$'], env: {%s: %s}, %s}]", self, t.Name(), childEra, c.speaks, c.setting)
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			session := Start(t, config).Connect(c.client, nil)
			Equal(t, "the node's revision", callText(t, session, nodeTool("revision", nil)), string(c.want))
		})
	}
}

func TestPreferredEraOfAnHTTPNode(t *testing.T) {
	server := tellingServer()
	url := ServeHTTP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	for setting, want := range map[string]wire.Revision{"": wire.Rev20260728, "prefer_era: legacy": wire.Rev20251125} {
		session := Start(t, "nodes: [{id: n, url: '"+url+"', "+setting+"}]").Connect(wire.Rev20251125, nil)
		Equal(t, "the node's revision", callText(t, session, nodeTool("revision", nil)), string(want))
	}
}

func TestMalformedAnswersAreTheClientsError(t *testing.T) {
	client := startWith(t, wire.Rev20260728, tellingServer()).At("/mcp?name=n").
		With(wire.HeaderRevision, string(wire.Rev20260728)).With(wire.HeaderMethod, "tools/call").With(wire.HeaderName, "revision")
	meta := fmt.Sprintf(`{%q:%q,%q:{}}`, wire.MetaRevision, wire.Rev20260728, wire.MetaCapabilities)
	for answers, refused := range map[string]bool{`{"a":1}`: true, `{"a":null}`: true, `[]`: true, `"a"`: true, `{}`: false, `{"a":{"action":"cancel"}}`: false} {
		reply := client.RPC("tools/call", WithMeta(`{"name":"revision","inputResponses":`+answers+`}`, meta))
		Equal(t, answers+" fails", reply.Failed(), refused)
		Equal(t, answers+" is invalid", reply.Error != nil && reply.ErrorCode() == wire.CodeInvalidParams, refused)
	}
}
