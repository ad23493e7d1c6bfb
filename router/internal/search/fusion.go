package search

import "slices"

const (
	// roughList is how many tools, picked by signs alone, get an exact cosine.
	roughList = 1000
	// fusionOffset is the k of reciprocal rank fusion, at its textbook value.
	fusionOffset = 60
)

func (v *view) embedding(doc int) *embedding {
	s, tool := v.tool(doc)
	return s.vectors[tool].embedding.Load()
}

// similar returns the visible tools closest in meaning, in order. It overwrites v.scores.
func (v *view) similar(meaning *embedding) []ranked {
	for i := range v.scores {
		v.scores[i] = 0
		if e := v.embedding(v.first + i); e != nil && len(e.values) == len(meaning.values) {
			v.scores[i] = uint32(meaning.sameSigns(e)) + 1
		}
	}
	var top []ranked
	for _, r := range v.best(roughList) {
		e := v.embedding(r.doc)
		if e == nil { // evicted meanwhile
			continue
		}
		if r.score = meaning.cosine(e); r.score > 0 {
			top = append(top, r)
		}
	}
	slices.SortFunc(top, v.compare)
	return top[:min(len(top), shortlist)]
}

// fuse merges the two shortlists by reciprocal rank, which needs no common
// scale of scores. Exact names stay first, and the rest of byWords follows.
func (v *view) fuse(byWords, byMeaning []ranked) []ranked {
	head := min(len(byWords), shortlist)
	votes := map[int]float64{}
	for rank, r := range byMeaning {
		// The ranks by words have a segment's weight in them already.
		votes[r.doc] = float64(v.weight(r.doc)) / float64(fusionOffset+rank+1)
	}
	for rank, r := range byWords[:head] {
		vote := 1 / float64(fusionOffset+rank+1)
		switch {
		case r.exact:
			votes[r.doc] = 1 + vote
		case v.embedding(r.doc) == nil:
			votes[r.doc] = 2 * vote // a tool is not worse for lacking a vector
		default:
			votes[r.doc] += vote
		}
	}
	fused := make([]ranked, 0, len(votes)+len(byWords)-head)
	for doc, vote := range votes {
		fused = append(fused, ranked{doc: doc, score: vote})
	}
	slices.SortFunc(fused, v.compare)
	for _, r := range byWords[head:] {
		if _, listed := votes[r.doc]; !listed {
			fused = append(fused, r)
		}
	}
	return fused
}
