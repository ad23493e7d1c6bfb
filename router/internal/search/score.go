package search

import (
	"math"
	"slices"
)

const (
	maxQueryTerms  = 64
	maxCorrections = 8
	idfScale       = 256
	exactNameScore = 1 << 30
)

var (
	extraWeight    = 0.5
	typoWeight     = 0.5
	functionWeight = 0.1
	writtenWeight  = 0.0
)

func (v *view) score(text string) {
	var seen, function []string
	corrected := 0
	for w := range words(text) {
		root := stem(w.text)
		if isFunctionWord(w.text) {
			function = append(function, w.text)
			continue
		}
		if slices.Contains(seen, root) || len(seen) == maxQueryTerms {
			continue
		}
		seen = append(seen, root)
		weight := 1.0
		if w.extra {
			weight = extraWeight
		}
		if w.extra || corrected == maxCorrections || v.knows(root) {
			v.add(root, weight)
			continue
		}
		corrected++
		for _, term := range v.corrections(w.text) {
			v.add(term, typoWeight)
		}
	}
	for _, p := range v.postings(nameMark + squash(text)) {
		v.scores[p.doc()-v.first] += exactNameScore
	}
}

func (v *view) add(term string, weight float64) {
	list := v.postings(term)
	having := float64(v.count(list))
	idf := uint32(weight*idfScale*math.Log(1+(float64(v.living)-having+0.5)/(having+0.5))) + 1
	for _, p := range list {
		v.scores[p.doc()-v.first] += idf * p.strength()
	}
}
