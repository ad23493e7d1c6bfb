package forwarding_test

import (
	"net/http"
	"strings"
	"testing"

	"mcpedge/nodes"
	. "mcpedge/router/internal/gatewaytest"
)

const oddResult = `{"zeta":{"b":1,"a":9007199254740993},"content":[{"type":"text","text":"\u00e9 \ud83d"},` +
	`{"type":"image","data":"YQ","mimeType":"image/png"},{"type":"audio","data":"YQ==","mimeType":"audio/wav"},` +
	`{"type":"resource","resource":{"uri":"a:b","text":"x"}},{"type":"resource_link","uri":"a:b","name":"b"},{"type":"hologram","depth":1.50}],` +
	`"structuredContent":{"n":9007199254740993},"_meta":{"z":18446744073709551617,"a":null},"isError":%s}`

func TestBytesCrossUnchanged(t *testing.T) {
	const arguments = `{"z":9007199254740993,"a":[1.0,1e400,"\u00e9<"],"a":2}`
	const definition = `{"name":"t","x-new":1,"inputSchema":{"type":"object","properties":{"z":{"maximum":18446744073709551615},"a":{}}},"outputSchema":{"type":"object"}}`
	for _, isError := range []string{"true", "false"} {
		result := strings.Replace(oddResult, "%s", isError, 1)
		node := (&mock{call: func(x *exchange) { x.reply(result) }}).start(t, definition)
		gateway := node.gateway()
		params := WithMeta(CallParams("n", "t", arguments), `{"x.example/big":9007199254740993}`)
		response := gateway.Do(http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":`+params+`}`)

		Equal(t, "the reply", response.Body, `{"jsonrpc":"2.0","id":9007199254740993,"result":`+result+`}`)
		Equal(t, "its type", response.Header.Get("Content-Type"), "application/json")
		Equal(t, "the node's params", string(node.received("tools/call")[0].Params.Value()),
			`{"name":"t","arguments":`+arguments+`,"_meta":{"x.example/big":9007199254740993}}`)
		Equal(t, "the listing", string(gateway.List("list_node_tools", `{"node_id":"n"}`).Get("tools")), "["+definition+"]")
	}
}

func TestNodesOwnErrorIsKept(t *testing.T) {
	const failure = `{"code":-32099,"message":"the browser session is gone","data":{"n":9007199254740993}}`
	for _, status := range []int{http.StatusOK, http.StatusBadRequest, http.StatusInternalServerError} {
		node := (&mock{stateful: true, call: func(x *exchange) { x.fail(status, failure) }}).start(t, "t")
		Equal(t, "the error", string(node.gateway().Call("n", "t", "{}").Error), failure)
		Equal(t, "runs", len(node.received("tools/call")), 1)
	}
}

func TestEveryWayToWriteAnEventStream(t *testing.T) {
	for name, write := range map[string]func(response string) string{
		"LF":   func(r string) string { return "event: message\ndata: " + r + "\n\n" },
		"CRLF": func(r string) string { return "event: message\r\ndata: " + r + "\r\n\r\n" },
		"CR":   func(r string) string { return "event: message\rdata: " + r + "\r\r" },
		"several data lines": func(r string) string {
			return "data: " + strings.ReplaceAll(r, ",", ",\ndata:   ") + "\n\n"
		},
		"priming and keep-alives": func(r string) string {
			return "id: 1\nretry: 5\ndata:\n\n: hello\n\nevent: keepalive\ndata: ping\n\ndata: not json\n\ndata:" + r + "\n\n"
		},
		"a batch": func(r string) string { return "data: [" + r + "]\n\n" },
	} {
		t.Run(name, func(t *testing.T) {
			node := (&mock{call: func(x *exchange) {
				x.progress(1)
				for _, c := range []byte(write(x.response(text("done")))) {
					x.stream(string(c))
				}
			}}).start(t, "t")
			gateway := node.gateway()
			Equal(t, "as JSON", gateway.MustCall("n", "t", "{}"), "done")
			stream := gateway.Stream(Request("tools/call", WithMeta(CallParams("n", "t", "{}"), `{"progressToken":1}`)))
			stream.Next()
			Equal(t, "as an event", stream.Next().Text(), "done")
		})
	}
}

func TestLargeResults(t *testing.T) {
	for name, send := range map[string]func(*exchange, string){
		"JSON": func(x *exchange, result string) {
			x.write("Application/JSON; charset=utf-8", http.StatusOK, x.response(result))
		},
		"events": func(x *exchange, result string) { x.event(x.response(result)) },
	} {
		t.Run(name, func(t *testing.T) {
			content := map[string]string{"large": strings.Repeat("abcd", 5<<20/4), "huge": strings.Repeat("x", 7<<20), "small": "s"}
			node := (&mock{call: func(x *exchange) { send(x, text(content[x.tool()])) }}).start(t, "large", "huge", "small")
			gateway := Start(t, "limits: {max_message: 6MiB}\nnodes: [{id: n, url: '"+node.url()+"'}]")
			Equal(t, "5 MiB", gateway.MustCall("n", "large", "{}"), content["large"])
			refused := gateway.Call("n", "huge", "{}")
			Equal(t, "over the limit", refused.Failure(), nodes.Failure{Code: nodes.TooLarge, MayHaveRun: true})
			Contains(t, refused.Text(), "6.0 MiB", "limits.max_message")
			Equal(t, "the call after", gateway.MustCall("n", "small", "{}"), "s")
		})
	}
}

func TestRepliesThatAreNoReply(t *testing.T) {
	for name, send := range map[string]func(*exchange){
		"HTML":        func(x *exchange) { x.write("text/html", http.StatusOK, "<html>") },
		"break-out":   func(x *exchange) { x.reply(`{"a":1}},"id":2,"result":{"b":{}`) },
		"two results": func(x *exchange) { x.reply(`{},"result":{}`) },
		"another ID": func(x *exchange) {
			x.write("application/json", http.StatusOK, `{"jsonrpc":"2.0","id":999,"result":{}}`)
		},
		"not an object":   func(x *exchange) { x.reply(`"text"`) },
		"unknown type":    func(x *exchange) { x.reply(`{"resultType":"later"}`) },
		"too deep":        func(x *exchange) { x.reply(`{"a":` + strings.Repeat("[", 600) + strings.Repeat("]", 600) + `}`) },
		"a garbled event": func(x *exchange) { x.event(`{"jsonrpc":`) },
		"accepted":        func(x *exchange) { x.w.WriteHeader(http.StatusAccepted) },
	} {
		t.Run(name, func(t *testing.T) {
			gateway := (&mock{call: send}).start(t, "t").gateway()
			Equal(t, "the failure", gateway.Call("n", "t", "{}").Failure(), nodes.Failure{Code: nodes.BadReply, MayHaveRun: true})
		})
	}
}

func TestOnlyAllowedHeadersReachTheNode(t *testing.T) {
	node := (&mock{}).start(t, "t")
	gateway := node.gateway("headers: {X-Key: configured}", "forward_headers: [x-tenant]")
	client := gateway.As("own").With("Cookie", "c=1").With("X-Other", "1")
	client.With("X-Tenant", "a").MustCall("n", "t", "{}")
	client.MustCall("n", "t", "{}")
	for i, tenant := range []string{"a", ""} {
		header := node.received("tools/call")[i].r.Header
		Equal(t, "X-Tenant", header.Get("X-Tenant"), tenant)
		Equal(t, "X-Key", header.Get("X-Key"), "configured")
		Equal(t, "the client's own", header.Get("Authorization")+header.Get("Cookie")+header.Get("X-Other"), "")
		Equal(t, "the node's own revision", header.Get("Mcp-Protocol-Version"), "2025-06-18")
	}
}

func TestRedirects(t *testing.T) {
	other := (&mock{}).start(t, "t")
	node := (&mock{intercept: func(x *exchange) bool {
		switch {
		case x.r.URL.Path == "/mcp":
			http.Redirect(x.w, x.r, "/mcp/", http.StatusTemporaryRedirect)
		case x.tool() == "away":
			http.Redirect(x.w, x.r, other.url(), http.StatusTemporaryRedirect)
		default:
			return false
		}
		return true
	}}).start(t, "t", "away")
	gateway := node.gateway("headers: {X-Key: credential}")
	Equal(t, "within the origin", gateway.MustCall("n", "t", "{}"), "t")
	Equal(t, "requests for it", len(node.received("tools/call")), 1)
	Equal(t, "to another origin", gateway.Call("n", "away", "{}").Failure().Code, nodes.Unavailable)
	Equal(t, "requests there", len(other.received("tools/call")), 0)
}
