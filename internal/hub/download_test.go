package hub

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func (f *fakeHub) weightsBlob() string { return f.cache.blob(f.etag("model.safetensors")) }

// sendSome answers a request for the weights, but sends only the first n bytes of that answer.
func sendSome(w http.ResponseWriter, r *http.Request, n int) {
	start, _ := strconv.Atoi(strings.Trim(r.Header.Get("Range"), "bytes=-"))
	rest := testWeights[start:]
	w.Header().Set("Content-Length", strconv.Itoa(len(rest)))
	if start > 0 {
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = io.WriteString(w, rest[:min(n, len(rest))])
	_ = http.NewResponseController(w).Flush()
}

func TestResumeFromAnEarlierRun(t *testing.T) {
	for name, test := range map[string]struct {
		left        string
		ignoreRange bool
		want        []string
	}{
		"a part":          {testWeights[:4000], false, []string{"bytes=4000-"}},
		"the whole":       {testWeights, false, []string{"bytes=10000-"}},
		"wrong bytes":     {"wrong", false, []string{"bytes=5-", "all"}},
		"too many bytes":  {testWeights + "x", false, []string{"bytes=10001-", "all"}},
		"a simple server": {testWeights[:4000], true, []string{"bytes=4000-"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeHub(t, nil)
			if test.ignoreRange {
				f.serveWeights = func(w http.ResponseWriter, _ *http.Request, _ int) { _, _ = io.WriteString(w, testWeights) }
			}
			testkit.Check(writeFile(f.weightsBlob()+".incomplete", test.left))
			var log strings.Builder
			f.wantSnapshot(t, testkit.Must(f.client.resolve(t.Context(), mainBranch, &log)), allFiles...)

			if got := f.takeRanges(); !slices.Equal(got, test.want) {
				t.Errorf("asked for %q, want %q", got, test.want)
			}
			if exists(f.weightsBlob()+".incomplete") || !strings.Contains(log.String(), " 10 kB/10 kB") {
				t.Errorf("the part was left behind, or %q miscounts", log.String())
			}
		})
	}
}

func TestADownloadThatAdvancesOutlastsItsBreaks(t *testing.T) {
	f := newFakeHub(t, nil)
	f.serveWeights = func(w http.ResponseWriter, r *http.Request, _ int) { sendSome(w, r, 1000) }
	f.wantSnapshot(t, testkit.Must(f.client.resolve(t.Context(), mainBranch, nil)), allFiles...)
	if ranges := f.takeRanges(); len(ranges) != 10 || ranges[9] != "bytes=9000-" {
		t.Errorf("asked for %q", ranges)
	}
}

func TestAStalledDownloadIsResumed(t *testing.T) {
	f := newFakeHub(t, nil)
	f.client.stallTimeout = 500 * time.Millisecond
	f.serveWeights = func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.Header.Get("Range") != "" { // on a slow machine, the first attempt may time out with nothing
			serve(w, r, testWeights)
			return
		}
		sendSome(w, r, 1000)
		<-r.Context().Done()
	}
	f.wantSnapshot(t, testkit.Must(f.client.resolve(t.Context(), mainBranch, nil)), allFiles...)
	if ranges := f.takeRanges(); !slices.Contains(ranges, "bytes=1000-") {
		t.Errorf("asked for %q", ranges)
	}
}

func TestHopelessDownloadsEnd(t *testing.T) {
	for want, test := range map[string]struct {
		serve    func(http.ResponseWriter, *http.Request, int)
		attempts int
	}{
		"502 Bad Gateway": {func(w http.ResponseWriter, _ *http.Request, _ int) { w.WriteHeader(http.StatusBadGateway) }, maxAttempts},
		"unexpected EOF": {func(w http.ResponseWriter, r *http.Request, attempt int) {
			r.Header.Del("Range")
			sendSome(w, r, attempt)
		}, maxAttempts},
		"does not match its hash": {func(w http.ResponseWriter, r *http.Request, _ int) { serve(w, r, "x"+testWeights[1:]) }, 1},
	} {
		f := newFakeHub(t, nil)
		f.serveWeights = test.serve
		_, err := f.client.resolve(t.Context(), mainBranch, nil)
		wantError(t, err, want)
		if attempts := len(f.takeRanges()); attempts != test.attempts || exists(f.weightsBlob()) || f.cache.commitOf("main") != "" {
			t.Errorf("%s: made %d attempts, or cached the failure", want, attempts)
		}
	}
}

func TestCancellingStopsADownload(t *testing.T) {
	f := newFakeHub(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.serveWeights = func(w http.ResponseWriter, r *http.Request, _ int) {
		sendSome(w, r, 1000)
		cancel()
	}
	if _, err := f.client.resolve(ctx, mainBranch, nil); !errors.Is(err, context.Canceled) || len(f.takeRanges()) != 1 {
		t.Errorf("got %v, or tried again", err)
	}
}

func TestConcurrentCallersDownloadOnce(t *testing.T) {
	f := newFakeHub(t, nil)
	f.serveWeights = func(w http.ResponseWriter, r *http.Request, _ int) {
		time.Sleep(2 * lockPollInterval) // let the others reach the lock
		serve(w, r, testWeights)
	}
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo, nil)), allFiles...) })
	}
	callers.Wait()
	if ranges := f.takeRanges(); len(ranges) != 1 {
		t.Errorf("asked for %q", ranges)
	}
}
