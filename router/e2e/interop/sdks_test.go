//go:build external

package interop_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

// client is a major version of the TypeScript SDK, and the revision that it should agree on.
type client struct {
	SDK      int           `json:"sdk"`
	Revision wire.Revision `json:"revision"`
}

var clients = []client{{1, wire.Rev20251125}, {2, wire.Rev20251125}, {2, wire.Rev20260728}}

// step is one call, with what must come of it.
type step struct {
	Params json.RawMessage `json:"params"`
	// CancelAtProgress is for a call that outlasts the test: its progress cannot have waited for its result.
	CancelAtProgress bool `json:"cancelAtProgress"`

	wantsProgress bool
	wants         []string
}

func own(tool, arguments string, wants ...string) step {
	return step{Params: fmt.Appendf(nil, `{"name":%q,"arguments":%s}`, tool, arguments), wants: wants}
}

func through(tool, arguments string, wants ...string) step {
	return step{Params: json.RawMessage(CallParams("n", tool, arguments)), wants: wants}
}

func (s step) withProgress() step {
	s.wantsProgress = true
	return s
}

func (s step) endless() step {
	s.CancelAtProgress = true
	return s.withProgress()
}

// take has the client take the steps, checks their outcomes, and returns the tools that it saw.
func (c client) take(t *testing.T, url string, steps ...step) []string {
	t.Helper()
	installed(t, "@modelcontextprotocol/client")
	plan := wire.Marshal(map[string]any{"url": url, "sdk": c.SDK, "revision": c.Revision, "steps": steps})
	output, err := onPath(t, "node", absolute(t, "peers/client.js"), string(plan)).run(t)
	Must(t, err)
	var seen struct {
		Revision wire.Revision
		Tools    []string
		Outcomes []struct {
			Progress []float64
			Result   json.RawMessage
		}
	}
	Must(t, json.Unmarshal(output, &seen))
	Equal(t, "revision", seen.Revision, c.Revision)
	for i, s := range steps {
		progress, result := seen.Outcomes[i].Progress, seen.Outcomes[i].Result
		if wire.Value(result).Get("isError").IsTrue() || (result == nil) != s.CancelAtProgress {
			t.Errorf("%s gave %s", s.Params, result)
		}
		Contains(t, string(result), s.wants...)
		if s.wantsProgress && (len(progress) == 0 || progress[0] != 1 || !slices.IsSorted(progress)) {
			t.Errorf("%s reported the progress %v", s.Params, progress)
		}
	}
	return seen.Tools
}

// pairings runs a test for each transport of a server with each client.
func pairings(t *testing.T, server func(*testing.T, string) string, test func(t *testing.T, c client, url string)) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			for _, c := range clients {
				t.Run(fmt.Sprintf("SDK %d in %s", c.SDK, c.Revision), func(t *testing.T) {
					test(t, c, Start(t, server(t, transport)).URL+"/mcp")
				})
			}
		})
	}
}

const threeTools = "list_nodes list_node_tools call_node_tool"

func TestServerEverything(t *testing.T) {
	pairings(t, everything, func(t *testing.T, c client, url string) {
		tools := c.take(t, url,
			own("list_node_tools", `{"node_id":"n"}`, "echo", "trigger-sampling-request", "trigger-elicitation-request", "get-roots-list"),
			own("list_nodes", `{"query":"sum of two numbers"}`, "get-sum"),
			through("get-sum", `{"a":2,"b":3}`, "is 5"),
			through("get-tiny-image", `{}`, `"mimeType":"image/png"`),
			through("get-structured-content", `{"location":"Chicago"}`, `"structuredContent":{"temperature"`),
			through("get-resource-links", `{"count":2}`, `"resource_link"`, "demo://resource/dynamic/text/2"),
			through("resources/read", `{"uri":"demo://resource/dynamic/text/2"}`, "Resource 2"),
			through("prompts/get", `{"name":"args-prompt","arguments":{"city":"Oslo"}}`, "Oslo"),
			through("trigger-elicitation-request", `{}`, "Elicited name"),
			through("trigger-sampling-request", `{"prompt":"Hi"}`, "Sampled text"),
			through("get-roots-list", `{}`, "file:///listed-root"),
			through("trigger-long-running-operation", `{"duration":0.3,"steps":3}`, "completed").withProgress(),
			through("trigger-long-running-operation", `{"duration":3600,"steps":36000}`).endless(),
			through("echo", `{"message":"after the cancellation"}`, "Echo: after the cancellation"),
		)
		Equal(t, "tools", strings.Join(tools, " "), threeTools)

		tools = c.take(t, url+"?name=n",
			own("get-structured-content", `{"location":"Chicago"}`, `"structuredContent":{"temperature"`),
			own("trigger-elicitation-request", `{}`, "Elicited name"),
		)
		Contains(t, strings.Join(tools, " "), "echo", "get-sum", "trigger-sampling-request")
	})
}

func TestPythonServer(t *testing.T) {
	pairings(t, python, func(t *testing.T, c client, url string) {
		tools := c.take(t, url,
			own("list_node_tools", `{"node_id":"n"}`, "Add two integers of any size."),
			through("add", `{"a":2,"b":3}`, `"structuredContent":{"result":5}`),
			through("resources/read", `{"uri":"note://tea"}`, "A note on tea"),
			through("prompts/get", `{"name":"greet","arguments":{"who":"them"}}`, "Greet them"),
			through("ask", `{}`, "Elicited name", "Sampled text", "file:///listed-root"),
			through("count", `{"steps":3}`, "counted").withProgress(),
			through("count", `{"steps":36000}`).endless(),
			through("add", `{"a":1,"b":1}`, `"structuredContent":{"result":2}`),
		)
		Equal(t, "tools", strings.Join(tools, " "), threeTools)

		// A JavaScript client would round this itself.
		sum := NewClient(t, strings.TrimSuffix(url, "/mcp")).Call("n", "add", `{"a":9007199254740992,"b":1}`)
		Equal(t, "a large sum", string(sum.Result.Get("structuredContent").Get("result")), "9007199254740993")
	})
}
