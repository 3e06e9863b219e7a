// Package report writes how an answer was reached, a sample of a dataset, the course of a training run or a
// comparison of evaluation runs as one HTML page, which needs no other file and no script. It also holds
// the server's page, which shows the same drawings while an answer is in the making.
//
// The frame, the styles and the drawing code serve any method. A method adds a Go file, a template
// that defines "verdict" and "story", and a style sheet, all under its name.
package report

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
)

//go:embed assets
var assets embed.FS

// A page is what every report has, around the story that is the method's own.
type page struct {
	Method           string
	Question, Answer string // the heading, and the headline below it
	Story            any
	Reload           int // the seconds after which a browser loads the page again, or 0
}

// layoutOf returns the frame, filled with a method's template and styles, and any other sheets that it needs.
func layoutOf(method string, sheets ...string) *template.Template {
	sheets = append(sheets, method)
	return template.Must(template.New("page.html").
		Funcs(template.FuncMap{"duration": duration, "lapse": lapse, "percent": percent, "flops": flops, "comma": comma}).
		Funcs(template.FuncMap{"styles": func() (template.CSS, error) { return styles(sheets...) }}).
		ParseFS(assets, "assets/page.html", "assets/parts.html", "assets/"+method+".html"))
}

// styles returns the sheets that every page has, and then the named ones.
func styles(sheets ...string) (template.CSS, error) {
	var all []byte
	for _, sheet := range slices.Concat([]string{"page", "figure"}, sheets) {
		css, err := assets.ReadFile("assets/" + sheet + ".css")
		if err != nil {
			return "", err
		}
		all = append(all, css...)
	}
	return template.CSS(all), nil
}

func (p page) write(w io.Writer, layout *template.Template) error {
	if err := layout.Execute(w, p); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

func comma(count int) string { return humanize.Comma(int64(count)) }

// percent writes a probability, and does not round doubt away.
func percent(probability float64) string {
	switch {
	case probability > 0 && probability < 0.01:
		return "<1%"
	case probability > 0.99 && probability < 1:
		return ">99%"
	}
	return fmt.Sprintf("%.0f%%", 100*probability)
}

// flops writes a count of operations with a metric prefix.
func flops(count float64) string {
	prefixes := []string{"", "k", "M", "G", "T", "P", "E"}
	for count >= 999.5 && len(prefixes) > 1 {
		count, prefixes = count/1000, prefixes[1:]
	}
	return fmt.Sprintf("%.3g %sFLOPs", count, prefixes[0])
}
