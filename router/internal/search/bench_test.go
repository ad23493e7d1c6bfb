package search

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
)

// prose makes text whose 50,000 words are as unevenly common as a language's.
type prose struct {
	words []string
	zipf  *rand.Zipf
}

func newProse() *prose {
	random := rand.New(rand.NewPCG(1, 2))
	p := &prose{words: make([]string, 50_000)}
	for i := range p.words {
		for range 2 + random.IntN(3) {
			p.words[i] += string([]byte{"bcdfghklmnprstvw"[random.IntN(16)], "aeiou"[random.IntN(5)]})
		}
	}
	p.zipf = rand.NewZipf(random, 1.1, 4, uint64(len(p.words)-1))
	return p
}

func (p *prose) text(count int, separator string) string {
	picked := make([]string, count)
	for i := range picked {
		picked[i] = p.words[p.zipf.Uint64()]
	}
	return strings.Join(picked, separator)
}

func (p *prose) segment(id int) Segment {
	s := Segment{NodeID: fmt.Sprint("node-", id), Description: p.text(10, " ")}
	for range 10 {
		schema := fmt.Sprintf(`{"properties":{%q:{"description":%q}}}`, p.text(1, ""), p.text(15, " "))
		s.Tools = append(s.Tools, Tool{Name: p.text(3, "_"), Description: p.text(25, " "), InputSchema: []byte(schema)})
	}
	return s
}

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkCatalog measures an index of 100,000 tools in 10,000 segments.
func BenchmarkCatalog(b *testing.B) {
	const segments = 10_000
	p, x, before := newProse(), indexOf(), liveBytes()
	for id := range segments {
		s := p.segment(id)
		x.Put(s.NodeID, s)
	}
	perTool := (liveBytes() - before) / (10 * segments)

	search := func(words int, suffix string, weight float32) func(*testing.B) {
		return func(b *testing.B) {
			q := Query{Limit: 5, Weight: func(any) float32 { return weight }}
			for b.Loop() {
				q.Text = p.text(words, " ") + suffix
				x.Search(b.Context(), q)
			}
			b.ReportMetric(perTool, "index-B/tool")
		}
	}
	b.Run("search/4-words", search(4, "", 1))
	b.Run("search/4-words-and-a-typo", search(4, " bakotiq", 1))
	b.Run("search/20-words", search(20, "", 1))
	b.Run("search/longest", search(MaxQueryBytes/5, "", 1))
	b.Run("search/all-hidden", search(4, "", 0))
	b.Run("put", func(b *testing.B) {
		for id := 0; b.Loop(); id++ {
			s := p.segment(id % segments)
			x.Put(s.NodeID, s)
		}
	})
}
