package disclose

import (
	"context"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/wire"
)

const callUsage = `{"node_id":"…","tool_name":"…","arguments":{…the tool's own arguments…}}`

func (s *Service) callNodeTool(ctx context.Context, request *call.Request) (*wire.Message, error) {
	a := readArguments(request, callUsage, "node_id", "tool_name", "arguments")
	nodeID, name := a.requiredText("node_id"), a.requiredText("tool_name")
	inner, err := asObject(a.Get("arguments"))
	if err != nil {
		a.fail("arguments %v.", err)
	}
	if a.err != nil {
		return nil, a.err
	}
	forwarded := request.Derive("tools/call", request.Params.With("name", a.Get("tool_name")).With("arguments", inner))
	target, err := s.dispatcher.Find(ctx, forwarded, nodeID, name)
	if err != nil {
		return nil, suggest(s.dispatcher.View(request), err, nodeID, name)
	}
	if target.Tool.Method != "tools/call" {
		return s.callEntry(ctx, target, forwarded, inner)
	}
	reply, err := s.dispatcher.Forward(ctx, target, forwarded)
	if err != nil {
		return nil, err
	}
	return withSchemaHint(reply, target.Tool, inner), nil
}
