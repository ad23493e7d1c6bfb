package search

import (
	"cmp"
	"slices"
	"strings"
)

type ranked struct {
	doc   int
	score float64
}

// compare puts the higher score first, and breaks ties by names alone, so that
// every replica agrees.
func (v *view) compare(a, b ranked) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	segmentA, toolA := v.tool(a.doc)
	segmentB, toolB := v.tool(b.doc)
	if order := strings.Compare(segmentA.nodeID, segmentB.nodeID); order != 0 {
		return order
	}
	return cmp.Or(
		strings.Compare(segmentA.names[toolA], segmentB.names[toolB]),
		strings.Compare(segmentA.key, segmentB.key),
		cmp.Compare(toolA, toolB),
	)
}

// best returns the visible tools with the highest weighted scores, in order.
func (v *view) best(limit int) []ranked {
	limit = min(limit, len(v.scores))
	// Candidates gather until there are twice too many. The last one that stays
	// then sets a bar, which most tools fail before the caller is asked of them.
	var top []ranked
	var bar ranked
	least := uint32(1)
	clears := func(r ranked) bool { return bar.score == 0 || v.compare(r, bar) < 0 }
	for i, score := range v.scores {
		if score < least {
			continue
		}
		candidate := ranked{doc: v.first + i, score: float64(score)}
		if !clears(candidate) {
			continue
		}
		candidate.score *= float64(v.weight(candidate.doc))
		if !clears(candidate) || !v.visible(candidate.doc) {
			continue
		}
		if top = append(top, candidate); len(top) == 2*limit {
			slices.SortFunc(top, v.compare)
			top, bar = top[:limit], top[limit-1]
			least = max(uint32(bar.score), 1)
		}
	}
	slices.SortFunc(top, v.compare)
	return top[:min(limit, len(top))]
}

func (v *view) hits(top []ranked) []Hit {
	hits := make([]Hit, len(top))
	for i, r := range top {
		s, tool := v.tool(r.doc)
		hits[i] = Hit{Ref: s.ref, Tool: tool, Score: float32(r.score)}
	}
	return hits
}
