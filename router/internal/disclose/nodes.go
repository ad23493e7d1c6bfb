package disclose

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/dispatch"
	"mcpedge/router/internal/pool"
	"mcpedge/router/internal/wire"
)

const (
	nodesUsage     = `{"query":"the task in a few words"}, or {} to list the nodes`
	defaultMatches = 5
	maxMatches     = 100
	maxDescription = 500
)

type nodesPage struct {
	Matches    []wire.Value `json:"matches,omitzero"`
	Nodes      []wire.Value `json:"nodes"`
	NextCursor string       `json:"next_cursor,omitempty"`
	Incomplete bool         `json:"incomplete,omitzero"`
	Note       string       `json:"note,omitempty"`
}

func (s *Service) listNodes(ctx context.Context, request *call.Request) (*wire.Message, error) {
	a := readArguments(request, nodesUsage, "query", "limit", "cursor")
	query, limit, cursor := strings.TrimSpace(a.text("query")), a.count("limit"), a.text("cursor")
	view := s.dispatcher.View(request)
	if query == "" {
		if a.err != nil {
			return nil, a.err
		}
		return listing(s.pageOfNodes(view, cursor, limit)), nil
	}
	offset := a.offset()
	if a.err != nil {
		return nil, a.err
	}
	if limit == 0 {
		limit = defaultMatches
	}
	return listing(s.pageOfMatches(ctx, view, query, offset, min(limit, maxMatches))), nil
}

func describeNode(view dispatch.View, node *pool.Node) wire.Value {
	return wire.Marshal(struct {
		ID          string      `json:"node_id"`
		Description string      `json:"description"`
		Status      pool.Status `json:"status"`
		ToolCount   int         `json:"tool_count"`
	}{node.ID, catalog.Clip(view.Description(node), maxDescription), view.Status(node), view.ToolCount(node)})
}

// pageOfNodes has the last ID as its cursor, which stays right as nodes come and go.
func (s *Service) pageOfNodes(view dispatch.View, after string, limit int) nodesPage {
	var page nodesPage
	room := s.newRoom()
	for node := range view.Nodes(after) {
		item := describeNode(view, node)
		if fits := room.take(item); len(page.Nodes) > 0 && (!fits || len(page.Nodes) == limit) {
			page.NextCursor, page.Note = after, "There are more nodes: pass next_cursor as cursor, or search with query."
			break
		}
		page.Nodes, after = append(page.Nodes, item), node.ID
	}
	return page
}

func (s *Service) pageOfMatches(ctx context.Context, view dispatch.View, query string, offset, limit int) nodesPage {
	found := view.Search(ctx, query, offset+limit+1, nil)
	found = found[min(offset, len(found)):]
	page := nodesPage{Matches: []wire.Value{}}
	room, described := s.newRoom(), map[string]bool{}
	// Every match gets its summary first, so that a large schema cannot push the next match out.
	for i, match := range found {
		item, nodeItem := matchItem(match, summaryOf(match.Tool)), wire.Value(nil)
		if node := view.Node(match.NodeID); node != nil && !described[node.ID] {
			nodeItem, described[node.ID] = describeNode(view, node), true
		}
		if fits := room.take(item) && room.take(nodeItem); i == limit || i > 0 && !fits {
			page.NextCursor = strconv.Itoa(offset + i)
			break
		}
		if page.Matches = append(page.Matches, item); nodeItem != nil {
			page.Nodes = append(page.Nodes, nodeItem)
		}
	}
	var notes []string
	if !expand(page.Matches, &room, func(i int) wire.Value { return matchItem(found[i], found[i].Tool.Definition) }) {
		notes = append(notes, "A match with a summary was too large to show: get its schema from list_node_tools with tool_names.")
	}
	if len(page.Matches) == 0 {
		notes = append(notes, "No tool matches. Try other words, or list the nodes without a query.")
	}
	if loading := view.Loading(); loading > 0 {
		page.Incomplete = true
		notes = append(notes, fmt.Sprintf("The tools of %d nodes are still loading: search again shortly.", loading))
	}
	page.Note = strings.Join(notes, " ")
	return page
}

func matchItem(match catalog.Match, tool wire.Value) wire.Value {
	return wire.Object{}.With("node_id", wire.String(match.NodeID)).With("tool", tool).Value()
}

// expand replaces summaries by their full forms, best first, where there is
// room. It reports whether there was room for all.
func expand(items []wire.Value, left *room, full func(i int) wire.Value) (all bool) {
	all = true
	for i, summary := range items {
		whole := full(i)
		if growth := room(len(whole) - len(summary)); growth <= *left {
			items[i], *left = whole, *left-growth
		} else {
			all = false
		}
	}
	return all
}
