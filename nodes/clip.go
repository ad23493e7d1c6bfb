package nodes

import "strings"

// Clip returns at most size bytes of text, and an ellipsis if it left some out.
func Clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
