package source

import (
	"encoding/base64"
	"strings"
)

// longestReference is VLMEvalKit's limit on a cell that refers to an image and is not one.
const longestReference = 64

// base64Image returns the encoded part of a data address or of bare base64, and reports whether text is either.
func base64Image(text string) (string, bool) {
	if strings.HasPrefix(text, "data:") {
		_, encoded, ok := strings.Cut(text, ";base64,")
		return encoded, ok
	}
	if len(text) <= longestReference || strings.Contains(text, ".") {
		return "", false
	}
	_, err := decodeBase64(text[:longestReference])
	return text, err == nil
}

func decodeBase64(encoded string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n "))
}
