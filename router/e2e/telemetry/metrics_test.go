package telemetry_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "mcpedge/router/internal/gatewaytest"
)

func scrape(client Client) string { return client.Do(http.MethodGet, "/metrics", "").Body }

func TestMetrics(t *testing.T) {
	broken := ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	gateway := Start(t, strings.Replace(tracedNode(t), "}]", "}, {id: broken, url: '"+broken+"', breaker: {failures: 1, cooldown: 1h}}]", 1))
	gateway.MustCall("n", "tell", "{}")
	gateway.MustCall("n", "tell", "{}")
	gateway.Call("n", "fail", "{}")
	open := fmt.Sprintf(`mcpedge_breaker_state{mcpedge_node="broken",server_address=%q} 2`, strings.TrimPrefix(broken, "http://"))
	Eventually(t, "the open breaker", func() bool { return strings.Contains(scrape(gateway.Client), open) })
	gateway.Call("broken", "any", "{}")
	Contains(t, scrape(gateway.Client),
		`mcpedge_calls_total{mcpedge_node="n",mcpedge_outcome="ok"} 2`,
		`mcpedge_calls_total{mcpedge_node="broken",mcpedge_outcome="circuit_open"} 1`,
		`mcp_client_operation_duration_seconds_count{error_type="tool_error",gen_ai_tool_name="fail",mcp_method_name="tools/call",mcpedge_node="n"} 1`,
		`mcp_server_operation_duration_seconds_count{gen_ai_tool_name="call_node_tool",mcp_method_name="tools/call"} 2`,
		`mcpedge_node_in_flight{mcpedge_node="n"} 0`, `mcpedge_nodes{source="config",status="down"} 1`, `mcpedge_part_up{part="config"} 1`, "go_goroutines ")
}

func TestCallersCannotMakeUpLabels(t *testing.T) {
	gateway := Start(t, tracedNode(t))
	gateway.AwaitStatus("n", "up")
	for _, client := range []Client{gateway.Client, gateway.At("/mcp?name=n"), gateway.At("/mcp?name=invented")} {
		client.Call("invented", "invented", "{}")
		client.Call("n", "invented", "{}")
		client.Tool("invented", "{}")
		client.RPC("invented", "{}")
		client.RPC("prompts/get", `{"name":"invented"}`)
	}
	Equal(t, "a label is the caller's word", strings.Contains(scrape(gateway.Client), "invented"), false)
}

func TestOnlyAdminsSeeNodesInMetrics(t *testing.T) {
	gateway := Start(t, tracedNode(t)+"keys: [{name: ops, key: key-of-ops-0123456789, admin: true}, {name: a, key: key-of-a-0123456789}]")
	user := gateway.As("key-of-a-0123456789")
	user.MustCall("n", "tell", "{}")
	Contains(t, scrape(gateway.As("key-of-ops-0123456789")), `mcpedge_node="n"`)
	general := scrape(gateway.Client)
	Contains(t, general, "mcp_server_operation_duration_seconds_count")
	Equal(t, "names a node without a key", strings.Contains(general, "mcpedge_node=") || strings.Contains(general, `"tell"`), false)
	Equal(t, "with another's key", user.Do(http.MethodGet, "/metrics", "").Status/100, 4)
}
