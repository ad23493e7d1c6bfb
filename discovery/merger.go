package discovery

import (
	"log/slog"
	"reflect"
	"slices"
	"sync"
)

// Rank is the precedence of a source: of two nodes with one ID, the lower rank's is served.
type Rank int

// The sources, in order of precedence.
const (
	Config Rank = iota
	Import
	Runtime
	Consul
	rankCount
)

// String returns the name that Node.Source has for the rank.
func (r Rank) String() string {
	return [rankCount]string{"config", "import", "runtime", "consul"}[r]
}

// Merger turns the nodes of all sources into one set with unique IDs.
// It is safe for concurrent use.
type Merger struct {
	apply func(Change)
	log   *slog.Logger

	mu     sync.Mutex
	layers [rankCount]map[string]*Node
}

// NewMerger returns a Merger that calls apply with each change to the merged
// set, one at a time, before the method that caused it returns. No ID is in a
// change twice. apply must not call the Merger.
func NewMerger(apply func(Change), log *slog.Logger) *Merger {
	m := &Merger{apply: apply, log: log}
	for rank := range m.layers {
		m.layers[rank] = map[string]*Node{}
	}
	return m
}

// Apply takes one source's change, removals first, at a cost in proportion to the change.
func (m *Merger) Apply(rank Rank, change Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.merge(rank, change)
}

// Replace makes nodes the whole set of one source.
func (m *Merger) Replace(rank Rank, nodes []Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change := Change{Put: nodes}
	for id := range m.layers[rank] {
		change.Remove = append(change.Remove, id)
	}
	slices.Sort(change.Remove)
	m.merge(rank, change)
}

func (m *Merger) merge(rank Rank, change Change) {
	ids, outcome := netEffect(change)
	var merged Change
	for _, id := range ids {
		before, after := m.set(rank, id, outcome[id])
		switch {
		case before == after:
		case after == nil:
			merged.Remove = append(merged.Remove, id)
		case before == nil || !sameNode(*before, *after, rank):
			merged.Put = append(merged.Put, *after)
		}
	}
	if len(merged.Put)+len(merged.Remove) > 0 {
		m.apply(merged)
	}
}

// netEffect returns each ID of a change once, and the node it ends up with: nil if removed.
func netEffect(change Change) ([]string, map[string]*Node) {
	var ids []string
	outcome := make(map[string]*Node, len(change.Put))
	note := func(id string, node *Node) {
		if _, seen := outcome[id]; !seen {
			ids = append(ids, id)
		}
		outcome[id] = node
	}
	for _, id := range change.Remove {
		note(id, nil)
	}
	for _, node := range change.Put {
		note(node.ID, &node)
	}
	return ids, outcome
}

// set stores or, for nil, deletes a source's node, and returns the node that
// was served under the ID before and the one that is now.
func (m *Merger) set(rank Rank, id string, node *Node) (before, after *Node) {
	before, rival := m.served(id)
	if node == nil {
		delete(m.layers[rank], id)
	} else {
		if before != nil && m.layers[rank][id] == nil {
			m.log.Warn("two sources have a node with one ID; give one of them another to serve both",
				"node", id, "served", min(rank, rival).String(), "hidden", max(rank, rival).String())
		}
		m.layers[rank][id] = node
	}
	after, _ = m.served(id)
	return before, after
}

func (m *Merger) served(id string) (*Node, Rank) {
	for rank, layer := range m.layers {
		if node := layer[id]; node != nil {
			return node, Rank(rank)
		}
	}
	return nil, rankCount
}

func sameNode(a, b Node, rank Rank) bool {
	if rank == Runtime {
		// These backends are running servers, whose insides must not be read.
		if a.Backend != nil && (!reflect.ValueOf(a.Backend).Comparable() || a.Backend != b.Backend) {
			return false
		}
	}
	return reflect.DeepEqual(a, b)
}
