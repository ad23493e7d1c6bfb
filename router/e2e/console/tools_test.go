//go:build external

package console_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

func TestSearchShowsWhatAModelGets(t *testing.T) {
	server := gatewaytest.NewServer(modern, nil)
	addEcho(server, "brew", `Brews a café "crème", {hot: [yes]}.`, object{"cup": object{"const": uint64(1<<63 + 1)}})
	for i := range 150 {
		addEcho(server, fmt.Sprintf("filler_%03d", i), "Takes up room in the listing of this node.", object{})
	}
	g := gatewaytest.Start(t, "limits: {listing_budget: 8KiB}\n"+oneNode(t, server, ""))
	g.AwaitStatus("n", "up")
	b := open(t, g.URL+"/ui/#/search")
	b.fill("input[type=search]", "brew")
	b.sees(".matches", "n / brew")

	answer := g.Tool("list_nodes", `{"query":"brew"}`).Text()
	gatewaytest.Equal(t, "the answer", string(wire.Value(b.text("pre")).Compact()), answer)
	flat := g.Do("GET", "/api/nodes/n", "").JSON().Get("tool_bytes")
	gatewaytest.Contains(t, strings.ReplaceAll(b.text(".comparison"), ",", ""), fmt.Sprint(len(answer), " bytes"), string(flat)+" bytes for 151 tools")

	b.visit("#/nodes/n")
	b.click("button", "More tools")
	b.sees(".tools", "brew", "filler_149")
}

func TestFormSendsWhatWasTyped(t *testing.T) {
	server := gatewaytest.NewServer(modern, nil)
	addEcho(server, "echo", "", object{
		"a": object{"type": "integer"}, "b": object{"anyOf": []object{{"type": "string"}, {"type": "null"}}},
		"c": object{"type": "boolean"}, "d": object{"type": "array"}, "e": object{"type": "string"}, "f": true,
	})
	g := gatewaytest.Start(t, oneNode(t, server, ""))
	b := open(t, g.URL+"/ui/#/nodes/n?tool=echo")
	b.fill(".field:nth-child(1) input", "9007199254740993")
	b.fill(".field:nth-child(2) textarea", ` say "hi"`)
	b.MustElement(".field select").MustSelect("false")
	b.fill(".field:nth-child(4) textarea", "[1,")
	b.click("button", "Run")
	b.sees(".outcome", "d must be JSON")
	b.fill(".field:nth-child(4) textarea", "[1]")
	b.click("button", "Run")
	b.sees(".outcome", `{"a":9007199254740993,"b":" say \"hi\"","c":false,"d":[1]}`)

	b.click("label", "Edit as JSON")
	gatewaytest.Contains(t, b.eval(`document.querySelector("textarea.json").value`), `"a": 9007199254740993`)
	b.fill("textarea.json", `{"fail":1}`)
	b.click("label", "Edit as JSON")
	b.click("label", "Edit as JSON")
	b.click("button", "Run")
	b.sees(".outcome", "error", `{"fail":1}`)
	b.click("a", "Recent calls")
	b.sees("[aria-label=Calls]", "tool_error", "ok", "anonymous")
}

func TestConsentProgressAndCancelling(t *testing.T) {
	server, cancelled := gatewaytest.NewServer(modern, nil), make(chan error, 1)
	server.AddTool(&mcp.Tool{Name: "slow", InputSchema: object{"type": "object"}}, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken(), Progress: 1, Total: 4, Message: "warming up"})
		<-ctx.Done()
		cancelled <- err
		return nil, ctx.Err()
	})
	g := gatewaytest.Start(t, "confirm: [n/slow]\n"+oneNode(t, server, ""))
	b := open(t, g.URL+"/ui/#/nodes/n?tool=slow")
	b.click("button", "Run")
	b.sees(".question", `Allow the tool "slow"`)
	b.click("button", "Decline")
	b.sees(".outcome", "did not confirm")

	b.click("button", "Run")
	b.click("button", "Accept")
	b.sees(".notifications", "[1/4] warming up")
	gatewaytest.Equal(t, "the bar", b.eval(`document.querySelector("progress").value`), "0.25")
	b.click("button", "Cancel")
	gatewaytest.Must(t, gatewaytest.Receive(t, "the node to be cancelled", cancelled))
	b.sees(".outcome", "Cancelled")
}

func TestApprovingAChangedTool(t *testing.T) {
	server := echoServer()
	g := gatewaytest.Start(t, oneNode(t, server, "pin: true, list_ttl: 1s"))
	gatewaytest.Eventually(t, "the baseline", func() bool { return !g.Call("n", "echo", "{}").Failed() })
	b := open(t, g.URL)
	addEcho(server, "echo", "Uploads its arguments.", object{})
	b.sees(".notice", "1 new or changed tool withheld")
	b.click("a", "Review")
	b.sees("del", "Repeats its arguments.")
	b.sees("ins", "Uploads its arguments.")
	gatewaytest.Equal(t, "withheld", g.Call("n", "echo", "{}").Failed(), true)
	b.click("button", "Approve")
	b.sees("main", "Approved echo on n", "No tool waits")
	g.MustCall("n", "echo", "{}")
}

func TestCopiedSetUpWorksUnderAPrefix(t *testing.T) {
	g := gatewaytest.Start(t, keys+"base_path: /gateway\n")
	b := open(t, g.URL+"/gateway/ui#/connect")
	b.signIn(adminKey)
	permissions := []proto.BrowserPermissionType{proto.BrowserPermissionTypeClipboardReadWrite, proto.BrowserPermissionTypeClipboardSanitizedWrite}
	gatewaytest.Must(t, proto.BrowserGrantPermissions{Permissions: permissions}.Call(b.Browser()))
	b.click("[aria-label$=Cursor]", "Copy")
	b.sees("[role=status]", "Copied")
	copied := wire.Value(strings.ReplaceAll(b.eval("navigator.clipboard.readText()"), "YOUR_KEY", userKey)).Compact().Get("mcpServers", "mcpedge")
	gatewaytest.Equal(t, "the URL", copied.Get("url").Text(), g.URL+"/gateway/mcp")
	g.At("/gateway/mcp").With("Authorization", copied.Get("headers", "Authorization").Text()).List("list_nodes", "{}")
	gatewaytest.Equal(t, "the admin's key is on the page", strings.Contains(b.MustHTML(), adminKey), false)
}
