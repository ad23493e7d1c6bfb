package dispatch

import (
	"context"
	"iter"
	"slices"
	"strings"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/pool"
)

// downWeight scales the search scores of a node that is down.
const downWeight = 0.5

// View is the nodes and tools as one client may know them. Every listing,
// search, suggestion and call asks it, and nothing else.
type View struct {
	dispatcher *Dispatcher
	request    *call.Request
}

// View returns the view of a request's client.
func (d *Dispatcher) View(request *call.Request) View { return View{d, request} }

func (v View) origin() *call.Origin { return &v.request.Origin }

// Allows reports whether the caller may use a tool.
func (v View) Allows(node *pool.Node, tool *catalog.Tool) bool {
	if !v.request.Caller.MayUse(node.ID, tool.Name, tool.ReadOnly) {
		return false
	}
	// The entries for resources and prompts are the gateway's own words.
	return !node.Policy().Pinned() || tool.Method != "tools/call" || v.dispatcher.options.Approved(node.ID, tool)
}

// AllowsAll reports whether no tool of the node can be hidden from the caller.
func (v View) AllowsAll(node *pool.Node) bool {
	return v.request.Caller.Unrestricted(node.ID) && !node.Policy().Pinned()
}

// candidate returns a node unless it is hidden whatever its tools are.
func (v View) candidate(id string) *pool.Node {
	if node := v.dispatcher.options.Pool.Node(id); node != nil && v.mayShow(node) {
		return node
	}
	return nil
}

func (v View) mayShow(node *pool.Node) bool {
	return v.request.Caller.MaySee(node.ID) && node.VisibleTo(v.request.Caller.Name)
}

// shows hides a node whose every tool the caller's rules forbid.
func (v View) shows(node *pool.Node) bool {
	caller := v.request.Caller
	if caller.Unrestricted(node.ID) {
		return true
	}
	segment := node.Tools(v.origin())
	return segment == nil || slices.ContainsFunc(segment.Tools, func(tool catalog.Tool) bool {
		return caller.MayUse(node.ID, tool.Name, tool.ReadOnly)
	})
}

// Node returns the node with an ID, or nil.
func (v View) Node(id string) *pool.Node {
	if node := v.candidate(id); node != nil && v.shows(node) {
		return node
	}
	return nil
}

// Nodes yields the nodes by ID, from the first after the given ID.
func (v View) Nodes(after string) iter.Seq[*pool.Node] {
	return func(yield func(*pool.Node) bool) {
		all := v.dispatcher.options.Pool.Nodes()
		start, found := slices.BinarySearchFunc(all, after, func(n *pool.Node, id string) int { return strings.Compare(n.ID, id) })
		if found {
			start++
		}
		for _, node := range all[start:] {
			if v.mayShow(node) && v.shows(node) && !yield(node) {
				return
			}
		}
	}
}

// Tool returns a node's tool, or nil.
func (v View) Tool(node *pool.Node, name string) *catalog.Tool {
	if tool := node.Tools(v.origin()).Find(name); tool != nil && v.Allows(node, tool) {
		return tool
	}
	return nil
}

// Tools yields a node's tools, as far as they are known.
func (v View) Tools(node *pool.Node) iter.Seq[*catalog.Tool] {
	return func(yield func(*catalog.Tool) bool) {
		segment := node.Tools(v.origin())
		if segment == nil {
			return
		}
		for i := range segment.Tools {
			if tool := &segment.Tools[i]; v.Allows(node, tool) && !yield(tool) {
				return
			}
		}
	}
}

// ToolCount returns the number of a node's own tools.
func (v View) ToolCount(node *pool.Node) int {
	if segment := node.Tools(v.origin()); segment != nil && v.AllowsAll(node) {
		return segment.Own
	}
	count := 0
	for tool := range v.Tools(node) {
		if tool.Method == "tools/call" {
			count++
		}
	}
	return count
}

// Status returns how a node is doing.
func (v View) Status(node *pool.Node) pool.Status { return node.Status(v.origin()) }

// Description returns a node's description for listings.
func (v View) Description(node *pool.Node) string {
	return catalog.Describe(node.Description(), node.Tools(v.origin()))
}

// Await returns a node once its tools are known, and what it says of itself.
func (v View) Await(ctx context.Context, id string) (*pool.Node, call.Description, error) {
	node := v.candidate(id)
	if node == nil {
		return nil, call.Description{}, ErrUnknownNode
	}
	segment, err := node.AwaitTools(ctx, v.request)
	if err != nil {
		return nil, call.Description{}, v.dispatcher.reworded(err)
	}
	if !v.shows(node) {
		return nil, call.Description{}, ErrUnknownNode
	}
	return node, v.trimmed(node, segment.Description), nil
}

// trimmed leaves out the capabilities of which the caller may use nothing.
func (v View) trimmed(node *pool.Node, description call.Description) call.Description {
	if v.request.Caller.Unrestricted(node.ID) {
		return description
	}
	allows := func(method string) bool { return v.Allows(node, catalog.EntryFor(method)) }
	capabilities, _ := description.Capabilities.Object() // one that is too wide offers nothing
	if !allows("resources/list") && !allows("resources/read") {
		capabilities = capabilities.Without("resources")
	}
	if !allows("prompts/list") && !allows("prompts/get") {
		capabilities = capabilities.Without("prompts")
	}
	if !allows("resources/read") && !allows("prompts/get") {
		capabilities = capabilities.Without("completions")
	}
	description.Capabilities = capabilities.Value()
	return description
}

// Loading returns the number of nodes whose first list is still on its way.
func (v View) Loading() int {
	count := 0
	if v.dispatcher.options.Pool.Loading() {
		for node := range v.Nodes("") {
			if node.Tools(v.origin()) == nil && v.Status(node) == pool.Starting {
				count++
			}
		}
	}
	return count
}

// Search returns the best matches first, within one node if that is not nil.
func (v View) Search(ctx context.Context, text string, limit int, within *pool.Node) []catalog.Match {
	query := catalog.Query{Text: text, Limit: limit, Weight: v.weight}
	query.Allow = func(segment *catalog.Segment, tool *catalog.Tool) bool {
		node := v.candidate(segment.NodeID)
		return node != nil && v.Allows(node, tool)
	}
	if within != nil {
		if query.Within = within.Tools(v.origin()); query.Within == nil {
			return nil
		}
	}
	return v.dispatcher.options.Catalog.Search(ctx, query)
}

func (v View) weight(segment *catalog.Segment) float32 {
	switch node := v.candidate(segment.NodeID); {
	case node == nil || node.Tools(v.origin()) != segment:
		return 0
	case node.IsDown():
		return downWeight
	}
	return 1
}
