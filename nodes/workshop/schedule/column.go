package schedule

import (
	"strings"
)

// storable replaces what PostgreSQL refuses in text.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
