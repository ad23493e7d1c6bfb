package search

import "math"

// Scores are whole numbers, so that their sum is the same in any order.
const (
	rarityScale = 256
	// exactNameScore is past anything that the words of a query can add up to.
	exactNameScore = 1 << 31
)

// score fills v.scores, and returns the weight with which each term was sought.
func (v *view) score(text string) map[string]float64 {
	matched := map[string]float64{}
	for _, readings := range v.read(text) {
		v.addWord(readings)
		for _, r := range readings {
			matched[r.term] = max(matched[r.term], r.weight)
		}
	}
	if name := squash(text); name != "" {
		_, named := v.lookup(nameMark + name)
		for _, p := range named {
			v.scores[p.doc()-v.first] += exactNameScore
		}
	}
	return matched
}

// addWord gives each tool the score of its best reading of one word.
func (v *view) addWord(readings []reading) {
	scores, gains, first := v.scores, v.gains, v.first
	// A rare synonym of a common word says no more than that word does.
	ceiling := v.rarity(v.lookup(readings[0].term))
	touched := false
	for _, r := range readings {
		e, list := v.lookup(r.term)
		if len(list) == 0 {
			continue
		}
		touched = true
		weight := uint32(math.Ceil(r.weight * min(v.rarity(e, list), ceiling)))
		for _, p := range list {
			i := p.doc() - first
			gain := max(gains[i], weight*p.strength())
			scores[i] += gain - gains[i]
			gains[i] = gain
		}
	}
	if touched {
		clear(gains)
	}
}

// rarity is the mean of a term's inverse frequency among tools and among
// nodes. The second keeps a topic rare when one large node repeats it in every
// tool, and makes a word that every node uses now and then common.
func (v *view) rarity(e *entry, list []posting) float64 {
	shared := e != nil && v.query.Only == ""
	if shared {
		if cached := e.rarity.Load(); uint32(cached>>32) == v.version {
			return float64(uint32(cached))
		}
	}
	tools, nodes, last := 0, 0, uint32(math.MaxUint32)
	for _, p := range list {
		if v.dead.has(p.doc()) {
			continue
		}
		tools++
		at := v.spanOf[p.doc()]
		if at != last {
			nodes++
		}
		last = at
	}
	rarity := math.Ceil(rarityScale * (inverseFrequency(tools, v.tools) + inverseFrequency(nodes, v.nodes)) / 2)
	if shared {
		e.rarity.Store(uint64(v.version)<<32 | uint64(rarity))
	}
	return rarity
}

func inverseFrequency(having, total int) float64 {
	return math.Log(1 + (float64(total-having)+0.5)/(float64(having)+0.5))
}
