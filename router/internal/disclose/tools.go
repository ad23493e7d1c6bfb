package disclose

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/dispatch"
	"mcpedge/router/internal/pool"
	"mcpedge/router/internal/wire"
)

const (
	toolsUsage    = `{"node_id":"…"}, optionally with "query", "tool_names":["…"], "detail" or "cursor"`
	matchesInNode = 10
	summariesNote = "Tools with a summary are not shown in full: get their schemas with tool_names, or search with query."
)

type toolsPage struct {
	NodeID       string       `json:"node_id"`
	Instructions string       `json:"instructions"`
	Tools        []wire.Value `json:"tools"`
	NextCursor   string       `json:"next_cursor,omitempty"`
	Note         string       `json:"note,omitempty"`
}

func (s *Service) listNodeTools(ctx context.Context, request *call.Request) (*wire.Message, error) {
	a := readArguments(request, toolsUsage, "node_id", "query", "tool_names", "detail", "cursor")
	nodeID, query, names := a.requiredText("node_id"), strings.TrimSpace(a.text("query")), a.texts("tool_names")
	detail, offset := a.text("detail"), a.offset()
	if detail != "" && detail != "summary" && detail != "full" {
		a.fail(`detail must be "summary" or "full".`)
	}
	if a.err != nil {
		return nil, a.err
	}
	view := s.dispatcher.View(request)
	node, description, err := view.Await(ctx, nodeID)
	if err != nil {
		return nil, suggest(view, err, nodeID, "")
	}
	room := s.newRoom()
	page := toolsPage{NodeID: nodeID}
	if offset == 0 && len(names) == 0 {
		page.Instructions = catalog.Clip(description.Instructions, int(room)/2)
		room.take(wire.String(page.Instructions))
	}
	switch {
	case len(names) > 0:
		tools, err := namedTools(ctx, view, node, request, names)
		if err != nil {
			return nil, err
		}
		page.fill(tools, offset, len(tools), room, "full")
	case query != "":
		var tools []*catalog.Tool
		for _, match := range view.Search(ctx, query, offset+matchesInNode+1, node) {
			tools = append(tools, match.Tool)
		}
		page.fill(tools, offset, matchesInNode, room, detail)
	default:
		tools := slices.Collect(view.Tools(node))
		if detail == "" && !allFit(tools, room) {
			detail = "summary"
		}
		page.fill(tools, offset, len(tools), room, detail)
	}
	return listing(page), nil
}

func namedTools(ctx context.Context, view dispatch.View, node *pool.Node, request *call.Request, names []string) ([]*catalog.Tool, error) {
	if slices.ContainsFunc(names, func(name string) bool { return view.Tool(node, name) == nil }) {
		node.RefreshAfterMiss(ctx, request)
	}
	tools := make([]*catalog.Tool, len(names))
	for i, name := range names {
		if tools[i] = view.Tool(node, name); tools[i] == nil {
			return nil, suggest(view, dispatch.ErrUnknownTool, node.ID, name)
		}
	}
	return tools, nil
}

func allFit(tools []*catalog.Tool, left room) bool {
	return !slices.ContainsFunc(tools, func(tool *catalog.Tool) bool { return !left.take(tool.Definition) })
}

// fill adds up to limit tools from offset on. A page has at least one, and a
// definition is whole or absent. Without a detail, they are full where they fit.
func (p *toolsPage) fill(tools []*catalog.Tool, offset, limit int, left room, detail string) {
	tools = tools[min(offset, len(tools)):]
	for i, tool := range tools {
		item := tool.Definition
		if detail != "full" {
			item = summaryOf(tool)
		}
		if fits := left.take(item); i == limit || i > 0 && !fits {
			p.NextCursor = strconv.Itoa(offset + i)
			break
		}
		p.Tools = append(p.Tools, item)
	}
	if detail == "summary" || detail == "" && !expand(p.Tools, &left, func(i int) wire.Value { return tools[i].Definition }) {
		p.Note = summariesNote
	}
	if p.NextCursor != "" {
		p.Note = strings.TrimSpace(p.Note + " For more, call again with next_cursor as cursor.")
	}
}
