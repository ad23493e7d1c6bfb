// Package catalog holds the tools of every node, as one immutable segment for
// each, and keeps the search index in step with them.
package catalog

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	"mcpedge/router/internal/search"
)

// Catalog is the index over all shelves.
type Catalog struct {
	index   *search.Index
	shelves atomic.Int64
}

// New returns a catalog that keeps index up to date.
func New(index *search.Index) *Catalog { return &Catalog{index: index} }

// Shared is the owner of the list that everybody without one of their own sees.
const Shared = ""

// Shelf holds one node's segments by owner. A list that was fetched with a
// caller's own credential, or on a session of its own, is that owner's alone.
type Shelf struct {
	catalog *Catalog
	nodeID  string
	// prefix keeps a node apart, in the index, from the one that replaces it.
	prefix   string
	segments atomic.Pointer[map[string]*Segment]

	mu          sync.Mutex
	description string
	closed      bool
}

// Shelf returns a new, empty shelf.
func (c *Catalog) Shelf(nodeID string) *Shelf {
	s := &Shelf{catalog: c, nodeID: nodeID, prefix: nodeID + "/" + strconv.FormatInt(c.shelves.Add(1), 10) + "/"}
	s.segments.Store(&map[string]*Segment{})
	return s
}

// Get returns an owner's segment, or nil. It never waits.
func (s *Shelf) Get(owner string) *Segment { return (*s.segments.Load())[owner] }

// HasOwn reports whether anybody has a segment beside the shared one.
func (s *Shelf) HasOwn() bool {
	segments := *s.segments.Load()
	return len(segments) > 1 || len(segments) == 1 && segments[Shared] == nil
}

// Put publishes an owner's segment, or removes it if segment is nil. It
// reports whether that changed anything.
func (s *Shelf) Put(owner string, segment *Segment) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.Get(owner).Equal(segment) {
		return false
	}
	segments := maps.Clone(*s.segments.Load())
	if segment == nil {
		delete(segments, owner)
		s.catalog.index.Remove(s.prefix + owner)
	} else {
		segment.NodeID, segment.key = s.nodeID, s.prefix+owner
		segments[owner] = segment
		s.index(segment)
	}
	s.segments.Store(&segments)
	return true
}

// Describe sets the operator's description of the node, which is searched too.
func (s *Shelf) Describe(description string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.description == description {
		return
	}
	s.description = description
	for _, segment := range *s.segments.Load() {
		s.index(segment)
	}
}

// Close takes the node out of the index. Its segments stay readable for the
// calls that are under way.
func (s *Shelf) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, segment := range *s.segments.Load() {
		s.catalog.index.Remove(segment.key)
	}
}

// index leaves out the resource and prompt entries, which are the same on every node.
func (s *Shelf) index(segment *Segment) {
	tools := make([]search.Tool, segment.Own)
	for i := range tools {
		tool := &segment.Tools[i]
		tools[i] = search.Tool{Name: tool.Name, Title: tool.Title(), Description: tool.Description(), InputSchema: tool.InputSchema}
	}
	s.catalog.index.Put(segment.key, search.Segment{
		NodeID: s.nodeID, Description: s.description, Instructions: segment.Instructions, Tools: tools, Ref: segment,
	})
}

// Query is a search of the catalog.
type Query struct {
	Text  string
	Limit int
	// Within is the one segment to search, or nil for all.
	Within *Segment
	// Weight scales a segment's scores: 0 hides it.
	Weight func(*Segment) float32
	// Allow hides single tools.
	Allow func(*Segment, *Tool) bool
}

// Match is a tool that was found.
type Match struct {
	NodeID string
	Tool   *Tool
}

// Search returns the best matches first.
func (c *Catalog) Search(ctx context.Context, q Query) []Match {
	query := search.Query{
		Text: q.Text, Limit: q.Limit,
		Weight: func(ref any) float32 { return q.Weight(ref.(*Segment)) },
		Allow:  func(ref any, tool int) bool { return q.Allow(ref.(*Segment), &ref.(*Segment).Tools[tool]) },
	}
	if q.Within != nil {
		query.Only = q.Within.key
	}
	hits := c.index.Search(ctx, query)
	matches := make([]Match, len(hits))
	for i, hit := range hits {
		segment := hit.Ref.(*Segment)
		matches[i] = Match{segment.NodeID, &segment.Tools[hit.Tool]}
	}
	return matches
}
