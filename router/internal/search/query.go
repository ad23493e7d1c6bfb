package search

import (
	"path"
	"slices"
	"strings"
)

// Bounds on one query's work.
const (
	maxQueryWords  = 64
	maxCorrections = 8
)

// minPrefix is the shortest start of a word that stands for it, like "repo".
const minPrefix = 4

// How much a term counts, where the query's own word counts 1.
const (
	typoWeight   = 0.7
	extraWeight  = 0.5
	verbWeight   = 0.5
	prefixWeight = 0.3
)

// sameVerbs are the stems of verbs that APIs use for the same operation:
// create, read, update, delete, search, write and run.
var sameVerbs = [...][]string{
	{"creat", "add", "make", "new", "generat"},
	{"get", "read", "fetch", "retriev", "show", "view", "obtain"},
	{"updat", "edit", "modifi", "chang"},
	{"delet", "remov"},
	{"search", "find", "lookup", "queri"},
	{"write", "save", "store"},
	{"run", "execut"},
}

// A reading is one term that a word of the query may stand for. A tool scores
// by its best reading of each word; the first is the word's own stem.
type reading struct {
	term   string
	weight float64
}

// read returns the readings of each distinct word of a query.
func (v *view) read(text string) [][]reading {
	var all [][]reading
	isNew := func(term string) bool {
		return !slices.ContainsFunc(all, func(r []reading) bool { return r[0].term == term })
	}
	unknown, previous := 0, ""
	for w := range words(withoutFilePaths(text)) {
		if len(all) >= maxQueryWords {
			break
		}
		root := stem(w.text)
		if w.extra {
			if isNew(root) {
				all = append(all, []reading{{root, extraWeight}})
			}
			continue
		}
		if !isFunctionWord(w.text) && isNew(root) {
			readings := v.related(root)
			if unknown < maxCorrections && isPlain(root) && !v.knows(root) {
				unknown++
				readings = append(readings, v.corrected(w.text, root)...)
			}
			all = append(all, readings)
		}
		// "hacker news" also finds hackernews, and "log in" finds login.
		if joined := stem(previous + w.text); previous != "" && isPlain(joined) && isNew(joined) && v.knows(joined) {
			all = append(all, []reading{{joined, 1}})
		}
		previous = w.text
	}
	return all
}

// related returns a stem, the verbs that mean the same, and the words that it
// shortens or that shorten it.
func (v *view) related(root string) []reading {
	readings := []reading{{root, 1}}
	for _, verbs := range sameVerbs {
		if slices.Contains(verbs, root) {
			for _, verb := range verbs {
				if verb != root {
					readings = append(readings, reading{verb, verbWeight})
				}
			}
		}
	}
	if len(root) < minPrefix || !isPlain(root) {
		return readings
	}
	for length := minPrefix; length < len(root); length++ {
		readings = append(readings, reading{root[:length], prefixWeight})
	}
	v.index.mu.RLock()
	longer := v.table.byPrefix[root[:minPrefix]]
	v.index.mu.RUnlock()
	for _, term := range longer {
		if len(term) > len(root) && strings.HasPrefix(term, root) {
			readings = append(readings, reading{term, prefixWeight})
		}
	}
	return readings
}

func (v *view) corrected(text, root string) (readings []reading) {
	terms := v.corrections(text)
	if len(terms) == 0 && root != text {
		terms = v.corrections(root)
	}
	for _, term := range terms {
		readings = append(readings, reading{term, typoWeight})
	}
	return readings
}

// withoutFilePaths turns ~/notes/stocks.csv into "file csv". Its folders and
// name are an argument, and would otherwise find tools for notes and stocks.
func withoutFilePaths(text string) string {
	fields := strings.Fields(text)
	for i, field := range fields {
		field = strings.ReplaceAll(strings.TrimRight(strings.TrimLeft(field, "\"'`("), "\"'`).,;:?!"), `\`, "/")
		start, _, hasFolder := strings.Cut(field, "/")
		rooted := strings.Trim(start, "~.") == "" || len(start) == 2 && start[1] == ':'
		if extension := path.Ext(field); hasFolder && rooted && extension != "" {
			fields[i] = "file " + extension
		}
	}
	return strings.Join(fields, " ")
}
