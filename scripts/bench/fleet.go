package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

const (
	toolsPerNode = 10
	vocabulary   = 20_000
)

var verbs = strings.Fields("get list create update delete search send read write run start stop move copy export import check add remove set")

// A fleet plays any number of nodes, each with made-up tools. Node N is at
// /fleet/N, and a PUT to /fleet/N/WORD renames its first tool small_WORD.
type fleet struct{ renamed sync.Map }

func (f *fleet) addRoutes(mux *http.ServeMux) {
	mux.HandleFunc("PUT /fleet/{node}/{word}", func(_ http.ResponseWriter, r *http.Request) {
		f.renamed.Store(r.PathValue("node"), "small_"+r.PathValue("word"))
	})
	mux.HandleFunc("POST /fleet/{node}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, r, func() []byte {
			number, _ := strconv.Atoi(r.PathValue("node")) // Any other name is node 0.
			tools := fleetTools(number)
			if name, ok := f.renamed.Load(r.PathValue("node")); ok {
				tools[0].Name = name.(string)
			}
			return marshal(map[string]any{"tools": tools})
		})
	})
}

type fleetTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

// fleetTools returns the same tools for the same node. As in real text, a few
// of their words are in very many tools, and most are rare.
func fleetTools(node int) (tools []fleetTool) {
	random := rand.New(rand.NewPCG(uint64(node), 0))
	ranks := rand.NewZipf(random, 1.1, 10, vocabulary)
	words := func(count int) (drawn []string) {
		for range count {
			drawn = append(drawn, word(int(ranks.Uint64())))
		}
		return drawn
	}
	for _, at := range random.Perm(len(verbs))[:toolsPerNode] {
		subject := words(2)
		var properties []string
		for i, name := range words(3) {
			properties = append(properties, fmt.Sprintf(`"%s_%d":{"type":"string","description":"The %s."}`, name, i, strings.Join(words(5), " ")))
		}
		tools = append(tools, fleetTool{
			Name:        verbs[at] + "_" + strings.Join(subject, "_"),
			Description: fmt.Sprintf("%s the %s of a %s.", verbs[at], strings.Join(subject, " "), strings.Join(words(14), " ")),
			InputSchema: json.RawMessage(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`),
		})
	}
	return tools
}

// fleetQuery asks for one of a node's tools, in the first words of its description.
func fleetQuery(node int) string {
	return strings.Join(strings.Fields(fleetTools(node)[1].Description)[:8], " ")
}

// word returns a different made-up word for each number.
func word(number int) string {
	const consonants, vowels = "bdfgklmnprtvz", "aiou"
	var letters []byte
	for ; number > 0 || len(letters) < 4; number /= len(consonants) * len(vowels) {
		letters = append(letters, consonants[number%len(consonants)], vowels[number/len(consonants)%len(vowels)])
	}
	return string(letters)
}
