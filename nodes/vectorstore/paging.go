package vectorstore

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/pagination"
	"github.com/openai/openai-go/v3/packages/param"
)

const (
	apiPageSize  = 100
	defaultLimit = 100
	maxLimit     = 1000
)

// rawMap is a JSON object whose values keep their exact text.
type rawMap map[string]json.RawMessage

// fieldsOf returns an object of the API as it was sent.
func fieldsOf(object interface{ RawJSON() string }) rawMap {
	fields := rawMap{}
	if json.Unmarshal([]byte(object.RawJSON()), &fields) != nil || fields == nil {
		return rawMap{}
	}
	delete(fields, "object") // The tool's name already says what it is.
	return fields
}

func (m rawMap) with(key, text string) rawMap {
	if text != "" {
		m[key], _ = json.Marshal(text)
	}
	return m
}

func (m rawMap) text(key string) (text string) {
	_ = json.Unmarshal(m[key], &text) // Anything else counts as empty.
	return text
}

// paging holds the arguments of every tool that lists.
type paging struct {
	Limit  int    `json:"limit"`
	Cursor string `json:"cursor"`
	Order  string `json:"order"`
}

func withPaging(own ...argument) []argument {
	return append(own,
		integer("limit", "The most to return. Default 100.", 1, maxLimit),
		text("cursor", "The next_cursor of the previous answer, which has one while more remain."),
		oneOf("order", "By time of creation. Default desc, newest first.", "asc", "desc"),
	)
}

// pageFetcher fetches the API's page after an id.
type pageFetcher[T any] func(after param.Opt[string], limit param.Opt[int64]) (*pagination.CursorPage[T], error)

// collect follows the API's pages up to the caller's limit. The cursor is empty at the end.
func collect[T interface{ RawJSON() string }](in paging, fetch pageFetcher[T]) (items []rawMap, cursor string, err error) {
	items, cursor = []rawMap{}, in.Cursor
	for limit := cmp.Or(in.Limit, defaultLimit); len(items) < limit; {
		var after param.Opt[string]
		if cursor != "" {
			after = openai.String(cursor)
		}
		wanted := min(limit-len(items), apiPageSize)
		page, err := fetch(after, openai.Int(int64(wanted)))
		if err != nil {
			return nil, "", err
		}
		for _, item := range page.Data[:min(len(page.Data), wanted)] {
			items = append(items, fieldsOf(item))
		}
		if len(page.Data) == 0 || !page.HasMore && len(page.Data) <= wanted {
			return items, "", nil
		}
		last := items[len(items)-1].text("id")
		if last == "" || last == cursor {
			return nil, "", errors.New("the API's pages do not advance")
		}
		cursor = last
	}
	return items, cursor, nil
}

func listing(key string, items []rawMap, cursor string) map[string]any {
	answer := map[string]any{key: items}
	if cursor != "" {
		answer["next_cursor"] = cursor
	}
	return answer
}
