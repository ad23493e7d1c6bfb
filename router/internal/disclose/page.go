package disclose

import (
	"strconv"

	"mcpedge/router/internal/call"
	"mcpedge/router/internal/catalog"
	"mcpedge/router/internal/wire"
)

// frameRoom is kept free in a listing for its keys, its note and its cursor.
const frameRoom = 400

// room is what is left of a listing's budget.
type room int

func (s *Service) newRoom() room { return room(s.budget.Load() - frameRoom) }

// take makes room for an item, if there is enough.
func (r *room) take(item wire.Value) bool {
	if len(item)+1 > int(*r) {
		return false
	}
	*r -= room(len(item) + 1)
	return true
}

// summaryOf stands for a tool whose definition is not shown.
func summaryOf(tool *catalog.Tool) wire.Value {
	return wire.Marshal(struct {
		Name    string `json:"name"`
		Summary string `json:"summary"`
	}{tool.Name, catalog.Summary(tool.Description())})
}

// offset reads a cursor that counts items. Like every cursor, it needs no state here.
func (a *arguments) offset() int {
	cursor := a.text("cursor")
	n, err := strconv.ParseUint(cursor, 10, 20)
	if cursor != "" && err != nil {
		a.fail("cursor is not a next_cursor of this listing.")
	}
	return int(n)
}

// listing returns one text block of compact JSON. It is not repeated as
// structuredContent, which would double its cost.
func listing(content any) *wire.Message { return call.TextReply(string(wire.Marshal(content))) }
