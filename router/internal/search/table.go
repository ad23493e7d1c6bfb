package search

import (
	"slices"
	"strings"
)

const (
	// maxDocs is how many tools a posting can number.
	maxDocs = 1 << 24
	// minGarbage spares a small table from being rebuilt at every change.
	minGarbage = 1024
)

// A posting says how strongly one tool has a term: the tool's number in the
// high 24 bits, so that postings sort by it, and the strength in the low 8.
type posting uint32

func newPosting(doc int, strength uint8) posting { return posting(doc)<<8 | posting(strength) }

func (p posting) doc() int         { return int(p >> 8) }
func (p posting) strength() uint32 { return uint32(p & 0xff) }

// moved returns p with by added to its tool's number.
func (p posting) moved(by int) posting { return newPosting(p.doc()+by, uint8(p)) }

// A segment is what remains of a Segment once it is indexed. It never changes.
type segment struct {
	key, nodeID string
	ref         any
	names       []string
}

// A span is a segment's place in a table: its tools are numbered from first.
type span struct {
	*segment
	first int
}

// A table is an inverted index. Its lists only grow, so a search can read the
// part that it saw without a lock. A removed segment is only marked as dead,
// until the dead outweigh the living and the table is replaced by a fresh one.
type table struct {
	postings  map[string][]posting
	spellings spellings
	spans     []span
	spanOf    []uint32 // by tool
	live      map[string]uint32
	dead      bitset // by tool
	deadTools int
}

func newTable() *table {
	return &table{postings: map[string][]posting{}, live: map[string]uint32{}}
}

// add appends a segment, whose terms number its tools from 0. It reports
// whether there was room.
func (t *table) add(s *segment, terms map[string][]posting) bool {
	first := len(t.spanOf)
	if first+len(s.names) > maxDocs {
		return false
	}
	if len(s.names) == 0 {
		return true
	}
	t.place(s)
	for term, added := range terms {
		list, known := t.postings[term]
		// A term may be a slice of a long description, which must not stay alive.
		term = strings.Clone(term)
		if !known {
			t.spellings.add(term)
		}
		for _, p := range added {
			list = append(list, p.moved(first))
		}
		t.postings[term] = list
	}
	return true
}

// place gives s the next free tool numbers.
func (t *table) place(s *segment) {
	at := uint32(len(t.spans))
	t.live[s.key] = at
	t.spans = append(t.spans, span{segment: s, first: len(t.spanOf)})
	for range s.names {
		t.spanOf = append(t.spanOf, at)
	}
	t.dead.grow(len(t.spanOf))
}

// remove marks a segment as dead, and returns the table to use from now on.
func (t *table) remove(key string) *table {
	at, found := t.live[key]
	if !found {
		return t
	}
	delete(t.live, key)
	s := t.spans[at]
	for tool := range s.names {
		t.dead.set(s.first + tool)
	}
	t.deadTools += len(s.names)
	if t.deadTools < max(minGarbage, len(t.spanOf)/3) {
		return t
	}
	return t.compacted()
}

// compacted copies the living segments. It runs once a third of the table has
// died, so its cost is in proportion to the changes that led to it.
func (t *table) compacted() *table {
	fresh := newTable()
	shift := make([]int, len(t.spans))
	for at, s := range t.spans {
		if !t.dead.has(s.first) {
			shift[at] = len(fresh.spanOf) - s.first
			fresh.place(s.segment)
		}
	}
	var kept []posting
	for term, list := range t.postings {
		kept = kept[:0]
		for _, p := range list {
			if !t.dead.has(p.doc()) {
				kept = append(kept, p.moved(shift[t.spanOf[p.doc()]]))
			}
		}
		if len(kept) > 0 {
			fresh.postings[term] = slices.Clone(kept)
			fresh.spellings.add(term)
		}
	}
	return fresh
}

type bitset []uint64

func (b bitset) has(i int) bool { return b[i>>6]&(1<<(i&63)) != 0 }
func (b bitset) set(i int)      { b[i>>6] |= 1 << (i & 63) }

func (b *bitset) grow(size int) {
	for len(*b)<<6 < size {
		*b = append(*b, 0)
	}
}
