package report

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the script
	"encoding/base64"
	"html/template"
	"net/http"
)

//go:embed assets/playground.js
var playgroundScript string

// Playground serves the page on which a user asks about an image, and watches each [Sketch] of the answer arrive.
// The page calls v1/models and v1/chat/completions, relative to its own address, and loads nothing else.
func Playground() http.Handler {
	page, err := playgroundPage()
	if err != nil {
		panic(err) // it is made of embedded files alone
	}
	hash := sha256.Sum256([]byte(playgroundScript))
	// Figures are placed by style attributes, which no hash can name in advance.
	policy := "default-src 'none'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'; style-src 'unsafe-inline'; " +
		"img-src data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-cache")
		_, _ = w.Write(page) // it fails only if the browser has left
	})
}

func playgroundPage() ([]byte, error) {
	css, err := styles("fast", "cofft", "playground")
	if err != nil {
		return nil, err
	}
	parts := map[string]any{"Styles": css, "Script": template.JS(playgroundScript)}
	var page bytes.Buffer
	err = template.Must(template.ParseFS(assets, "assets/playground.html")).Execute(&page, parts)
	return page.Bytes(), err
}
