package access_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

func TestRateLimitsHoldOnEveryWayToANode(t *testing.T) {
	pets, runs := servePets(t)
	limits := "rate_limits: [{match: pets/add, rate: 1/h}]\n"
	g := gatewaytest.Start(t, pets+limits+keys("rate: 2/h"))
	ann, ops := g.As(annKey), g.As(opsKey)
	ann.MustCall("pets", "add", "{}")
	gatewaytest.Equal(t, "the tool's limit", ops.Call("pets", "add", "{}").Failure().Code, "rate_limited")
	ann.MustCall("pets", "get", "{}")

	g.Reload(pets + limits + keys("rate: 2/h") + "log: {level: debug}")
	refused := ann.Call("pets", "get", "{}")
	if failure := refused.Failure(); failure.Code != "rate_limited" || failure.MayHaveRun || failure.RetryAfterMS < 25*60_000 || failure.RetryAfterMS > 30*60_000 {
		t.Errorf("got %+v", failure)
	}
	gatewaytest.Contains(t, refused.Text(), "Retry in")
	whole := ann.At("/mcp?name=pets")
	gatewaytest.Equal(t, "as a whole node", whole.Tool("get", "{}").Failure().Code, "rate_limited")
	gatewaytest.Contains(t, whole.RPC("resources/read", `{"uri":"test:///doc"}`).String(), "rate_limited", "retry_after_ms")
	gatewaytest.Equal(t, "runs", runs.Load(), 2)
	ann.List("list_nodes", "{}")
	ops.MustCall("pets", "get", "{}")
}

func TestAuditTrailAndUsage(t *testing.T) {
	pets, _ := servePets(t)
	dir := t.TempDir()
	g := gatewaytest.StartIn(t, dir, pets+keys("deny: [pets/drop], rate: 3/h")+"audit: {file: audit.jsonl, arguments: true}")
	ann := g.As(annKey)
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	ann.RPC("tools/call", gatewaytest.WithMeta(gatewaytest.CallParams("pets", "get", `{"id":7}`), `{"traceparent":"00-`+traceID+`-00f067aa0ba902b7-01"}`))
	ann.Call("pets", "drop", "{}")
	ann.Call("pets", "typo", "{}")
	ann.At("/mcp?name=pets").Tool("get", "{}")
	ann.At("/mcp?name=pets").RPC("resources/read", `{"uri":"test:///doc"}`)
	ann.Call("pets", "get", "{}")
	usage := g.As(opsKey).Do("GET", "/api/usage", "").Body
	gatewaytest.Contains(t, usage, `{"caller":"ann","node":"pets","tool":"get","calls":3,"errors":1,`)
	g.Stop()

	trail, err := os.ReadFile(filepath.Join(dir, "audit.jsonl"))
	gatewaytest.Must(t, err)
	lines := strings.Split(strings.TrimSpace(string(trail)), "\n")
	want := [][]string{
		{`"caller":"ann","node":"pets","tool":"get","outcome":"ok"`, `"arguments":{"id":7}`, `"trace_id":"` + traceID + `"`},
		{`"tool":"drop","outcome":"unknown_tool","denied":true`},
		{`"tool":"typo","outcome":"unknown_tool","duration_ms"`},
		{`"tool":"get","outcome":"ok"`},
		{`"tool":"resources/read","outcome":"ok"`, `"arguments":{"uri":"test:///doc"}`},
		{`"outcome":"rate_limited"`},
	}
	if len(lines) != len(want) {
		t.Fatalf("got %s", trail)
	}
	for i, line := range lines {
		gatewaytest.Contains(t, line, want[i]...)
	}
	for _, field := range []string{"duration_ms", "request_bytes", "reply_bytes"} {
		if value := wire.Value(lines[0]).Get(field); !value.IsNumber() || string(value) == "0" {
			t.Errorf("%s is %s", field, value)
		}
	}
}
