package pin

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"
)

// Digest identifies a tool's definition, whatever its key order, whitespace
// and string escapes. Numbers count as they are written. JSON that readers
// could disagree on, such as a repeated key, counts byte for byte.
func Digest(definition []byte) [32]byte {
	return sha256.Sum256(normal(definition))
}

func normal(definition []byte, layout ...jsontext.Options) []byte {
	formatted, err := jsontext.AppendFormat(nil, definition, append(layout, jsontext.ReorderRawObjects(true))...)
	if err != nil {
		return definition
	}
	return formatted
}

// diff returns a unified diff of two definitions. The approved one may be nil.
func diff(approved, offered []byte) string {
	return udiff.Unified("approved", "offered", readable(approved), readable(offered))
}

func readable(definition []byte) string {
	if len(definition) == 0 {
		return ""
	}
	var text strings.Builder
	for _, r := range string(normal(definition, jsontext.WithIndent("  "))) {
		if r == '\n' || visible(r) {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, `\u{%X}`, r)
		}
	}
	return text.String() + "\n"
}

// visible is false for characters that a model reads but an admin would not see.
func visible(r rune) bool {
	return unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
