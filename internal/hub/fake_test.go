package hub

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

const (
	testRepo   = "owner/model"
	testCommit = "0123456789abcdef0123456789abcdef01234567"
)

var testWeights = strings.Repeat("0123456789", 1000)

// fakeHub serves one repository as the Hub does: small files after a relative redirect, and
// weights from a storage server on another port.
type fakeHub struct {
	files        map[string]string
	hub, storage *httptest.Server
	client       *client
	cache        repoCache

	mu       sync.Mutex
	requests []*http.Request
	// serveWeights, if set, answers for the storage server. Its attempts count from 1.
	serveWeights func(w http.ResponseWriter, r *http.Request, attempt int)
	attempts     int
}

// newFakeHub also points the environment at the server and at an empty cache.
func newFakeHub(t *testing.T, files map[string]string) *fakeHub {
	t.Helper()
	f := &fakeHub{files: files}
	if files == nil {
		f.files = map[string]string{"config.json": "{}", "tokenizer.json": "[]", "model.safetensors": testWeights}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/api/models/"+testRepo+"/revision/{revision}", f.list)
	routes.HandleFunc("/"+testRepo+"/resolve/"+testCommit+"/{name}", f.redirect)
	routes.HandleFunc("/api/resolve-cache/{name}", func(w http.ResponseWriter, r *http.Request) {
		serve(w, r, f.files[r.PathValue("name")])
	})
	routes.HandleFunc("/api/models/owner/gated/", refuse(http.StatusForbidden, "GatedRepo"))
	routes.HandleFunc("/api/models/owner/busy/", refuse(http.StatusServiceUnavailable, ""))
	routes.HandleFunc("/", refuse(http.StatusUnauthorized, "RepoNotFound"))
	f.hub, f.storage = f.start(t, routes.ServeHTTP), f.start(t, f.store)

	clearEnvironment(t)
	t.Setenv("HF_ENDPOINT", f.hub.URL)
	f.client = testkit.Must(clientFromEnvironment())
	f.client.firstBackoff = time.Millisecond
	f.cache = newRepoCache(f.client.cacheDir, testRepo)
	return f
}

func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HF_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", t.TempDir())
}

func (f *fakeHub) start(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.requests = append(f.requests, r.Clone(r.Context()))
		f.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

func (f *fakeHub) list(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains([]string{"main", "refs/pr/1", testCommit}, r.PathValue("revision")) {
		refuse(http.StatusNotFound, "RevisionNotFound")(w, r)
		return
	}
	var siblings []map[string]string
	for name := range f.files {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	testkit.Must(w.Write(testkit.Must(json.Marshal(map[string]any{"sha": testCommit, "siblings": siblings}))))
}

func (f *fakeHub) redirect(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, ok := f.files[name]
	if !ok {
		refuse(http.StatusNotFound, "EntryNotFound")(w, r)
		return
	}
	w.Header().Set("X-Linked-Etag", strconv.Quote(f.etag(name)))
	if isWeights(name) {
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(content)))
		http.Redirect(w, r, f.storage.URL+"/"+url.PathEscape(name), http.StatusFound)
	} else {
		http.Redirect(w, r, "/api/resolve-cache/"+name, http.StatusTemporaryRedirect)
	}
}

func (f *fakeHub) store(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.attempts++
	attempt := f.attempts
	f.mu.Unlock()
	if f.serveWeights != nil {
		f.serveWeights(w, r, attempt)
	} else {
		serve(w, r, f.files[r.URL.Path[1:]])
	}
}

func (f *fakeHub) etag(name string) string {
	content := f.files[name]
	if isWeights(name) {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

// takeRequests returns the requests that both servers have had since the last call.
func (f *fakeHub) takeRequests() []*http.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	requests := f.requests
	f.requests = nil
	return requests
}

// takeRanges is takeRequests for the storage server alone, giving each one's Range or "all".
func (f *fakeHub) takeRanges() (ranges []string) {
	for _, r := range f.takeRequests() {
		if "http://"+r.Host == f.storage.URL {
			ranges = append(ranges, cmp.Or(r.Header.Get("Range"), "all"))
		}
	}
	return ranges
}

// wantSnapshot requires that dir holds just these files, with the server's content.
func (f *fakeHub) wantSnapshot(t *testing.T, dir string, names ...string) {
	t.Helper()
	var got []string
	for _, entry := range testkit.Must(os.ReadDir(dir)) {
		got = append(got, entry.Name())
		if string(testkit.Must(os.ReadFile(filepath.Join(dir, entry.Name())))) != f.files[entry.Name()] {
			t.Errorf("%s has the wrong content", entry.Name())
		}
	}
	if !slices.Equal(got, names) {
		t.Errorf("the snapshot holds %q, want %q", got, names)
	}
}

func isWeights(name string) bool {
	return strings.HasSuffix(name, ".safetensors") || strings.HasSuffix(name, ".bin")
}

func serve(w http.ResponseWriter, r *http.Request, content string) {
	w.Header().Set("ETag", `"not-a-hash"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Error-Code", code)
		w.WriteHeader(status)
	}
}

func wantError(t *testing.T, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Errorf("got the error %v, want one with %q", err, fragment)
	}
}
