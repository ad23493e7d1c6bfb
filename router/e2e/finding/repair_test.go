package finding_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpedge/nodes"
	"mcpedge/router/internal/gatewaytest"
	"mcpedge/router/internal/wire"
)

func TestAMistakenCallIsExplainedAndNotRun(t *testing.T) {
	var calls atomic.Int32
	sky := echoing("")
	sky.AddTool(forecast(), func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		calls.Add(1)
		return echo(ctx, request)
	})
	g := start(t, entry(t, "weather", sky), entry(t, "office", echoing("", reports(1)...)))
	const shape, target = `{"node_id":"…","tool_name":"…","arguments":`, `"node_id":"weather","tool_name":"get_forecast"`
	for _, c := range []struct {
		arguments string
		code      nodes.Code
		advice    []string
	}{
		{`{"node_id":"wether","tool_name":"x"}`, nodes.UnknownNode, []string{"Did you mean weather?"}},
		{`{"node_id":"Weather ","tool_name":"x"}`, nodes.UnknownNode, []string{"Did you mean weather?"}},
		{`{"node_id":"meteo","tool_name":"get_forecast"}`, nodes.UnknownNode, []string{"is on the node weather"}},
		{`{"node_id":"weather","tool_name":"getForcast"}`, nodes.UnknownTool, []string{"Did you mean get_forecast?"}},
		{`{"node_id":"weather","tool_name":"weather.get_forecast"}`, nodes.UnknownTool, []string{"Did you mean get_forecast?"}},
		{`{"node_id":"office","tool_name":"get_forecast"}`, nodes.UnknownTool, []string{"is on the node weather"}},
		{`{` + target + `,"value":"Oslo"}`, nodes.InvalidArguments, []string{`"value"`, shape}},
		{`{` + target + `,"args":{}}`, nodes.InvalidArguments, []string{`"args"`, shape}},
		{`{"arguments":{` + target + `}}`, nodes.InvalidArguments, []string{"node_id is missing", shape}},
		{`{"node_id":7,"tool_name":"get_forecast"}`, nodes.InvalidArguments, []string{"must be a string"}},
		{`{` + target + `,"arguments":[1]}`, nodes.InvalidArguments, []string{"must be a JSON object"}},
		{`{` + target + `,"arguments":"{\"value\":"}`, nodes.InvalidArguments, []string{"must be a JSON object"}},
	} {
		reply := g.Tool("call_node_tool", c.arguments)
		gatewaytest.Equal(t, c.arguments, reply.Failure(), nodes.Failure{Code: c.code})
		gatewaytest.Contains(t, reply.Text(), append(c.advice, "Nothing was run")...)
	}
	gatewaytest.Contains(t, g.Tool("get_forecast", "{}").ErrorText(), "call_node_tool", "is on the node weather")
	gatewaytest.Contains(t, g.Tool("list_node_tools", `{"node_id":"ofice"}`).Text(), "Did you mean office?")
	gatewaytest.Contains(t, g.Tool("list_node_tools", `{"node_id":"weather","tool_names":["forecast"]}`).Text(), "Did you mean get_forecast?")
	gatewaytest.Equal(t, "calls that ran", calls.Load(), 0)
}

func TestEveryFormOfArguments(t *testing.T) {
	g := start(t, entry(t, "n", echoing("", forecast())))
	const object = `{"value":9007199254740993}`
	for given, want := range map[string]string{object: object, string(wire.String(" " + object + "\n")): object, `""`: "{}", "null": "{}"} {
		gatewaytest.Equal(t, given, g.MustCall("n", "get_forecast", given), want)
	}
	gatewaytest.Equal(t, "absent", g.Tool("call_node_tool", `{"node_id":"n","tool_name":"get_forecast"}`).Text(), "{}")
}

func TestRejectedArgumentsComeBackWithTheSchema(t *testing.T) {
	schema := fields{
		"type": "object", "required": []string{"pet"}, "properties": fields{"pet": fields{"$ref": "#/$defs/Pet"}},
		"$defs": fields{"Pet": fields{"type": "object", "required": []string{"species"}}},
	}
	server := echoing("")
	server.AddTool(&mcp.Tool{Name: "as_result", InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "no such pet"}}}, nil
	})
	server.AddTool(&mcp.Tool{Name: "as_error", InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such pet"}
	})
	server.AddTool(&mcp.Tool{Name: "lenient", InputSchema: schema}, echo)
	g := start(t, entry(t, "n", server))
	for _, name := range []string{"as_result", "as_error"} {
		for _, arguments := range []string{`{}`, `{"pet":{}}`} {
			reply := g.Call("n", name, arguments)
			gatewaytest.Equal(t, "isError", reply.Result.Get("isError").IsTrue(), true)
			gatewaytest.Contains(t, reply.Text(), "no such pet", "missing properties", string(wire.Marshal(schema)))
		}
		if reply := g.Call("n", name, `{"pet":{"species":"cat"}}`).String(); !strings.Contains(reply, "no such pet") || strings.Contains(reply, "schema") {
			t.Errorf("arguments that fit want the node's words alone: %s", reply)
		}
	}
	gatewaytest.Equal(t, "the node decides", g.MustCall("n", "lenient", "{}"), "{}")
}
