package openapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"mime"
	"net/http"
	"path"
	"strings"
)

// upload is a file that a caller passed as an argument.
type upload struct {
	name, contentType string
	data              []byte
}

// isBinary reports whether a schema stands for raw bytes, in any version's words.
func isBinary(schema *object) bool {
	return schema.text("format") == "binary" && schema.text("type") != "array" || schema.text("type") == "file" ||
		schema.has("contentMediaType") && !schema.has("contentEncoding") && !isJSON(schema.text("contentMediaType"))
}

func fileSchema() *object {
	text := func() *object { return newObject("type", "string") }
	return newObject(
		"type", "object",
		"description", "A file: give its content as either text or base64.",
		"properties", newObject("filename", text(), "content_type", text(), "text", text(), "base64", text()),
		"additionalProperties", false,
	)
}

// isUpload reports whether a value in a field that takes files is meant as one.
func isUpload(value any) bool {
	members, _ := value.(map[string]any)
	return members["text"] != nil || members["base64"] != nil || members["filename"] != nil
}

// readUpload reads a value that follows fileSchema. declared is the media type
// that the document gives, which may be a list or hold a wildcard.
func readUpload(value any, declared string) (upload, error) {
	members, _ := value.(map[string]any)
	text, hasText := members["text"].(string)
	encoded, hasBase64 := members["base64"].(string)
	if hasText == hasBase64 {
		return upload{}, errors.New(`a file is an object with either "text" or "base64", and optionally "filename" and "content_type"`)
	}
	file := upload{name: asText(members["filename"]), contentType: asText(members["content_type"]), data: []byte(text)}
	if hasBase64 {
		var err error
		if file.data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n ")); err != nil {
			return upload{}, errors.New(`"base64" is not valid base64; pass plain content as "text"`)
		}
	}
	if strings.ContainsAny(declared, "*,") {
		declared = ""
	}
	file.contentType = cmp.Or(file.contentType, declared, mime.TypeByExtension(path.Ext(file.name)), http.DetectContentType(file.data))
	if _, _, err := mime.ParseMediaType(file.contentType); err != nil || hasControl(file.contentType+file.name) {
		return upload{}, errors.New(`"content_type" must be a media type like image/png, and "filename" one line of text`)
	}
	return file, nil
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}
