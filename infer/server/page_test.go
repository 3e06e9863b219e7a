package server_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/infer/server"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const (
	// patience bounds a wait that ends in milliseconds on an idle machine.
	patience = 2 * time.Minute
	// markup would leave an element behind, were it not shown as text.
	markup = `"><img class="injected" src=x> &amp;`
)

var photoColor = color.NRGBA{R: 200, G: 40, B: 40, A: 255}

// A puppet is a generator that hands each request to the test, and waits for its ending.
type puppet struct {
	name     string
	requests chan<- pendingAnswer
}

type pendingAnswer struct {
	infer.Request
	model     string
	cancelled <-chan struct{}
	end       chan error
}

func (p puppet) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	answer := pendingAnswer{request, p.name, ctx.Done(), make(chan error, 1)}
	p.requests <- answer
	select {
	case err := <-answer.end:
		return infer.Result{StopReason: infer.EndOfTurn}, err
	case <-ctx.Done():
		return infer.Result{}, ctx.Err()
	}
}

// A tab is the page, open on a server of its own.
type tab struct {
	*testing.T
	ctx      context.Context
	requests chan pendingAnswer
}

func startBrowser(t *testing.T) context.Context {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			options := append(chromedp.DefaultExecAllocatorOptions[:],
				chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.StartTimeout(patience), chromedp.Flag("disable-component-update", true))
			browser, stop := chromedp.NewContext(t.Context(), chromedp.WithAllocatorOptions(options...))
			t.Cleanup(stop)
			testkit.Check(chromedp.Do(browser))
			return browser
		}
	}
	t.Skip("no Chromium is on the PATH")
	return nil
}

// openTab also fails the test if the page throws, or asks for anything from elsewhere.
func openTab(browser context.Context, t *testing.T, key string) tab {
	requests := make(chan pendingAnswer, 1)
	models := []server.Model{{Name: "tiny", Method: "direct", Generator: puppet{"tiny", requests}}, {Name: "fast", Method: "fast", Generator: puppet{"fast", requests}}}
	site := httptest.NewServer(testkit.Must(server.New(models, server.Options{APIKey: key})))
	t.Cleanup(site.Close)
	var faults sync.Map
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithListener(func(event any) {
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			own := func(prefix string) bool { return strings.HasPrefix(event.Request.URL, prefix) }
			if !slices.ContainsFunc([]string{site.URL + "/", "blob:" + site.URL + "/", "data:"}, own) {
				faults.Store("asked for "+event.Request.URL, nil)
			}
		case *runtime.EventExceptionThrown:
			faults.Store("threw "+event.ExceptionDetails.Exception.Description, nil)
		}
	}))
	t.Cleanup(func() {
		closeTab()
		for fault := range faults.Range {
			t.Error("the page", fault)
		}
	})
	ctx, cancel := context.WithTimeout(ctx, patience)
	t.Cleanup(cancel)
	page := tab{t, ctx, requests}
	page.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(site.URL))
	return page
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

// await waits until an expression is true.
func (p tab) await(expression string) {
	p.Helper()
	poll := chromedp.Poll[chromedp.Void](expression, chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(patience/2))
	if err := chromedp.Do(p.ctx, poll); err != nil {
		text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		p.Fatalf("waiting for %s: %v. The page says:\n%s", expression, err, text)
	}
}

func (p tab) awaitText(selector, text string) {
	p.Helper()
	p.await(fmt.Sprintf("document.querySelector(%q)?.innerText === %q", selector, text))
}

func (p tab) pick(path string) {
	p.Helper()
	p.await("document.querySelector('#model').value")
	p.do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{path}))
}

func (p tab) pickImage(path string) {
	p.Helper()
	p.pick(path)
	p.await("document.querySelector('#preview').checkVisibility()")
}

func (p tab) pickPhoto(name string) {
	p.Helper()
	path := filepath.Join(p.TempDir(), name)
	testkit.Check(imaging.Save(imaging.New(400, 200, photoColor), path))
	p.pickImage(path)
}

// ask types a question where the page has put the focus, and returns the request that reaches the model.
func (p tab) ask(question string) pendingAnswer {
	p.Helper()
	p.do(chromedp.KeyEvent(question + kb.Enter))
	return receive(p, p.requests, "the model got no request")
}

func receive[T any](p tab, from <-chan T, failure string) (value T) {
	p.Helper()
	select {
	case value = <-from:
	case <-p.ctx.Done():
		p.Fatal(failure)
	}
	return value
}

// picture returns the main picture with its evidence, as the browser draws it.
func (p tab) picture() image.Image {
	shot := testkit.Must(chromedp.Run(p.ctx, chromedp.Screenshot(chromedp.CSS("#evidence .scene .canvas"))))
	return testkit.Must(png.Decode(bytes.NewReader(shot)))
}

// quarters returns the mean red, green, blue and alpha of each quarter of an image.
func quarters(img image.Image) (values []float64) {
	for _, value := range imaging.Resize(img, 2, 2, imaging.Box).Pix {
		values = append(values, float64(value))
	}
	return values
}

func TestThePage(t *testing.T) {
	browser := startBrowser(t)

	t.Run("shows evidence before the answer ends, and markup as text", func(t *testing.T) {
		page := openTab(browser, t, "")
		page.pickPhoto("photo.png")
		answer := page.ask(markup)
		if question, size := answer.Messages[0].Text(), answer.Images[0].Bounds().Size(); answer.model != "fast" || question != markup || size != image.Pt(400, 200) {
			t.Errorf("the model %q was asked %q about an image of %v", answer.model, question, size)
		}
		soFar := fast.Result{System: fast.Two, Evidence: fast.Evidence{Missing: []string{markup}, Clues: []string{markup}}}
		answer.OnStep(soFar)
		page.awaitText("#evidence mark", markup)

		soFar.Evidence.Region = new(geom.Sized(200, 100, 200, 100))
		soFar.Evidence.Objects = []fast.Object{{Name: markup, Box: geom.Sized(220, 140, 40, 40)}}
		answer.OnStep(soFar)
		answer.OnText(markup)
		for _, selector := range []string{"#asked", "#answer", "#evidence mark", "#evidence .clue", "#evidence .scene .label"} {
			page.awaitText(selector, markup)
		}
		drawn := imaging.Resize(page.picture(), 400, 200, imaging.NearestNeighbor)
		if inside, outside := drawn.At(300, 130), drawn.At(100, 130); inside != photoColor || outside == photoColor {
			t.Errorf("the picture is %v in the region and %v outside it, want %v and a darker colour", inside, outside, photoColor)
		}

		answer.OnText(" 猫")
		answer.end <- nil
		page.await("!document.querySelector('#ask').disabled")
		page.awaitText("#answer", markup+" 猫")
		page.await("!document.querySelector('.injected, #error:not(:empty)')")
	})

	// Chromium heeds the EXIF tag of the first two, and not of the third.
	for _, name := range []string{"turned-6.jpg", "turned-6.png", "turned-8.webp"} {
		t.Run("draws on what the model sees of "+name, func(t *testing.T) {
			page := openTab(browser, t, "")
			page.pickImage(testkit.Must(filepath.Abs("../../internal/picture/testdata/formats/" + name)))
			answer := page.ask("Why?")
			answer.OnStep(fast.Result{System: fast.One})
			page.awaitText("#evidence .system b", "System 1")
			testkit.Near(t, "the quarters' colours", quarters(page.picture()), quarters(answer.Images[0]), 8)
		})
	}

	t.Run("stops an answer, and asks again by another method", func(t *testing.T) {
		page := openTab(browser, t, "")
		page.pickPhoto("photo.bmp")
		answer := page.ask("Why?")
		page.do(chromedp.Click(chromedp.CSS("#stop")))
		receive(page, answer.cancelled, "the model was not stopped")
		page.awaitText("#status", "Stopped.")

		page.do(chromedp.SetValue(chromedp.CSS("#model"), "tiny"))
		if answer = page.ask(""); answer.model != "tiny" {
			t.Errorf("the model %q was asked", answer.model)
		}
		page.do(chromedp.KeyEvent(kb.Escape))
		receive(page, answer.cancelled, "the Escape key did not stop the model")
	})

	t.Run("takes a dropped and a pasted image", func(t *testing.T) {
		page := openTab(browser, t, "")
		for width, event := range map[int]string{30: "DragEvent('drop', {dataTransfer: data})", 40: "ClipboardEvent('paste', {clipboardData: data})"} {
			page.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`new OffscreenCanvas(%d, 20).getContext("2d").canvas.convertToBlob().then((blob) => {
				const data = new DataTransfer();
				data.items.add(new File([blob], "photo.png", {type: blob.type}));
				document.dispatchEvent(new %s);
			})`, width, event)))
			page.await(fmt.Sprint("document.querySelector('#preview').naturalWidth === ", width))
		}
	})

	t.Run("says what went wrong", func(t *testing.T) {
		page, notes := openTab(browser, t, ""), filepath.Join(t.TempDir(), "notes.png")
		testkit.Check(os.WriteFile(notes, []byte("text"), 0o600))
		page.pick(notes)
		page.awaitText("#error", "notes.png is not an image that this browser can show.")
		page.do(chromedp.KeyEvent("Why?" + kb.Enter))
		page.awaitText("#error", "Choose an image first.")

		page.pickPhoto("photo.jpg")
		for _, begun := range []string{"", "It is"} { // a status, and then an event
			answer := page.ask("")
			if begun != "" {
				answer.OnText(begun)
				page.awaitText("#answer", begun)
			}
			answer.end <- fmt.Errorf("%w: %s", infer.ErrTooLong, markup)
			page.await(fmt.Sprintf("document.querySelector('#error').innerText.includes(%q)", markup))
			page.awaitText("#answer", begun)
		}
	})

	t.Run("asks for the key", func(t *testing.T) {
		page := openTab(browser, t, "sesame")
		page.await("document.activeElement.id === 'key'")
		page.do(chromedp.KeyEvent("wrong" + kb.Enter))
		page.awaitText("#error", "The server refused that key.")
		page.do(chromedp.KeyEvent("sesame" + kb.Enter))
		page.pickPhoto("photo.png")
		page.ask("Why?").end <- nil
		page.await("!document.querySelector('#key').checkVisibility() && !localStorage.length && !sessionStorage.length && !document.cookie")
	})
}
