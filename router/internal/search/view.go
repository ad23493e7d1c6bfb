package search

import (
	"slices"
	"sort"
)

// unasked marks a segment whose weight the query has not been asked for yet.
const unasked = -1

// A view is one search's picture of the table: the tools numbered from first
// up to end, as they were when it began. Views are reused for their buffers.
type view struct {
	index *Index
	query Query
	table *table

	first, end int
	living     int
	spans      []span
	spanOf     []uint32
	dead       bitset

	weights []float32 // by span
	scores  []uint32  // by tool, from first
}

func (x *Index) view(q Query) *view {
	v, reused := x.scratch.Get().(*view)
	if !reused {
		v = &view{index: x}
	}
	x.mu.RLock()
	t := x.table
	v.query, v.table, v.spans, v.spanOf = q, t, t.spans, t.spanOf
	v.dead = append(v.dead[:0], t.dead...)
	v.first, v.end, v.living = 0, 0, 0
	if q.Only == "" {
		v.end, v.living = len(t.spanOf), len(t.spanOf)-t.deadTools
	} else if at, found := t.live[q.Only]; found {
		s := t.spans[at]
		v.first, v.end, v.living = s.first, s.first+len(s.names), len(s.names)
	}
	x.mu.RUnlock()

	v.scores = slices.Grow(v.scores[:0], v.end-v.first)[:v.end-v.first]
	clear(v.scores)
	v.weights = slices.Grow(v.weights[:0], len(v.spans))[:len(v.spans)]
	for i := range v.weights {
		v.weights[i] = unasked
	}
	return v
}

func (x *Index) release(v *view) {
	v.query, v.table, v.spans, v.spanOf = Query{}, nil, nil, nil
	x.scratch.Put(v)
}

// postings returns the tools in view that have a term, dead ones included.
func (v *view) postings(term string) []posting {
	v.index.mu.RLock()
	list := v.table.postings[term]
	v.index.mu.RUnlock()
	from := func(doc int) int {
		return sort.Search(len(list), func(i int) bool { return list[i].doc() >= doc })
	}
	return list[from(v.first):from(v.end)]
}

// count returns how many of the postings are of living tools.
func (v *view) count(list []posting) int {
	living := len(list)
	if v.living < v.end-v.first {
		for _, p := range list {
			if v.dead.has(p.doc()) {
				living--
			}
		}
	}
	return living
}

// tool returns a tool's segment and its place in it.
func (v *view) tool(doc int) (*segment, int) {
	s := v.spans[v.spanOf[doc]]
	return s.segment, doc - s.first
}

// weight returns the query's weight for a tool's segment, from 0 to 1.
func (v *view) weight(doc int) float32 {
	if v.dead.has(doc) {
		return 0
	}
	if v.query.Weight == nil {
		return 1
	}
	at := v.spanOf[doc]
	if v.weights[at] == unasked {
		v.weights[at] = min(max(v.query.Weight(v.spans[at].ref), 0), 1)
	}
	return v.weights[at]
}

func (v *view) visible(doc int) bool {
	if v.weight(doc) == 0 {
		return false
	}
	s, tool := v.tool(doc)
	return v.query.Allow == nil || v.query.Allow(s.ref, tool)
}

// knows reports whether any tool that the caller may see has the term.
func (v *view) knows(term string) bool {
	return slices.ContainsFunc(v.postings(term), func(p posting) bool { return v.visible(p.doc()) })
}
