package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

var (
	mainBranch = model{repo: testRepo, revision: "main"}
	allFiles   = []string{"config.json", "model.safetensors", "tokenizer.json"}
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func TestDownloadFollowsTheCacheLayout(t *testing.T) {
	f := newFakeHub(t, nil)
	var log strings.Builder
	dir := testkit.Must(Resolve(t.Context(), testRepo, &log))

	root := filepath.Join(os.Getenv("HOME"), ".cache/huggingface/hub/models--owner--model")
	if dir != filepath.Join(root, "snapshots", testCommit) {
		t.Errorf("resolved to %s", dir)
	}
	f.wantSnapshot(t, dir, allFiles...)
	if ref := string(testkit.Must(os.ReadFile(filepath.Join(root, "refs/main")))); ref != testCommit {
		t.Errorf("main is %q", ref)
	}
	for _, name := range allFiles {
		if target := testkit.Must(os.Readlink(filepath.Join(dir, name))); target != "../../blobs/"+f.etag(name) {
			t.Errorf("%s links to %s", name, target)
		}
	}
	if !strings.Contains(log.String(), "10 kB/10 kB") {
		t.Errorf("the progress report is %q", log.String())
	}

	f.takeRequests()
	for _, name := range []string{testRepo, testRepo + "@" + testCommit} {
		if again := testkit.Must(Resolve(t.Context(), name, nil)); again != dir || len(f.takeRequests()) > 0 {
			t.Errorf("%s resolved to %s the second time, or used the network", name, again)
		}
	}
}

func TestOnlyNeededFilesAreFetched(t *testing.T) {
	f := newFakeHub(t, map[string]string{
		"config.json": "{}", "chat_template.jinja": "hello", "empty.json": "",
		"model.safetensors.index.json": `{"weight_map": {"a": "1.safetensors", "b": "2 #.safetensors"}}`,
		"1.safetensors":                "one", "2 #.safetensors": "two",

		"consolidated.safetensors": "", "pytorch_model.bin": "", "pytorch_model.bin.index.json": "",
		"onnx/config.json": "", "model.onnx": "", "README.md": "",
	})
	f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo+"@refs/pr/1", nil)),
		"1.safetensors", "2 #.safetensors", "chat_template.jinja", "config.json", "empty.json", "model.safetensors.index.json")
	if commit := f.cache.commitOf("refs/pr/1"); commit != testCommit {
		t.Errorf("the revision was saved as %q", commit)
	}
}

func TestOlderFormatsAreFetchedOnlyWhenNeeded(t *testing.T) {
	for name, test := range map[string]struct{ needed, others []string }{
		"shards": {
			[]string{"1.bin", "2.bin", "pytorch_model.bin.index.json", "tokenizer.model"},
			[]string{"mm_projector.bin", "training_args.bin"},
		},
		"one file": {
			[]string{"pytorch_model.bin", "tokenizer.json"},
			[]string{"merges.txt", "tf_model.h5", "tokenizer.model"},
		},
		"safetensors": {
			[]string{"merges.txt", "model.safetensors", "tokenizer.model", "vocab.json"},
			[]string{"pytorch_model.bin"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{}
			for _, file := range append(test.needed, test.others...) {
				files[file] = file
				if strings.HasSuffix(file, ".index.json") {
					files[file] = `{"weight_map": {"a": "1.bin", "b": "2.bin"}}`
				}
			}
			f := newFakeHub(t, files)
			f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo, nil)), test.needed...)
			f.takeRequests()
			if testkit.Must(Resolve(t.Context(), testRepo, nil)); len(f.takeRequests()) > 0 {
				t.Error("the network was used the second time")
			}
		})
	}
}

func TestCachedBinWeightsAreNotFetchedAgainAsSafetensors(t *testing.T) {
	const weights = "pytorch_model.bin"
	f := newFakeHub(t, nil)
	f.files[weights] = "older"
	testkit.Check(writeFile(f.cache.blob(f.etag(weights)), f.files[weights]))
	testkit.Check(f.cache.link(testCommit, weights, f.etag(weights)))
	testkit.Check(f.cache.setRef("main", testCommit))
	f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo, nil)), "config.json", weights, "tokenizer.json")
}

func TestADeletedBlobIsFetchedAgain(t *testing.T) {
	f := newFakeHub(t, nil)
	testkit.Must(Resolve(t.Context(), testRepo, nil))
	for _, name := range allFiles {
		testkit.Check(os.Remove(f.cache.blob(f.etag(name))))
		f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo, nil)), allFiles...)
	}
}

func TestSnapshotFromPython(t *testing.T) {
	// Loading only the model leaves the tokenizer behind.
	leftByPython := func(t *testing.T) *fakeHub {
		f := newFakeHub(t, nil)
		for _, name := range allFiles[:2] {
			testkit.Check(writeFile(f.cache.blob(f.etag(name)), f.files[name]))
			testkit.Check(f.cache.link(testCommit, name, f.etag(name)))
		}
		testkit.Check(f.cache.setRef("main", testCommit))
		return f
	}
	t.Run("is completed", func(t *testing.T) {
		f := leftByPython(t)
		f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo, nil)), allFiles...)
		if ranges := f.takeRanges(); len(ranges) > 0 || !f.cache.isComplete(testCommit) {
			t.Errorf("weights were fetched again (%q), or the snapshot is not marked", ranges)
		}
	})
	t.Run("serves offline", func(t *testing.T) {
		f := leftByPython(t)
		t.Setenv("HF_HUB_OFFLINE", "yes")
		f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo, nil)), allFiles[:2]...)
		_, err := Resolve(t.Context(), "owner/other", nil)
		wantError(t, err, "HF_HUB_OFFLINE")
		if len(f.takeRequests()) > 0 {
			t.Error("the network was used")
		}
	})
	t.Run("serves when the Hub is down", func(t *testing.T) {
		f := leftByPython(t)
		f.hub.Config.Handler = refuse(503, "")
		f.wantSnapshot(t, testkit.Must(Resolve(t.Context(), testRepo, nil)), allFiles[:2]...)
	})
}

func TestTokenGoesOnlyToTheHub(t *testing.T) {
	f := newFakeHub(t, nil)
	t.Setenv("HF_TOKEN", "secret")
	testkit.Must(Resolve(t.Context(), testRepo, nil))
	want := map[string]string{f.hub.URL: "Bearer secret", f.storage.URL: ""}
	seen := map[string]bool{}
	for _, r := range f.takeRequests() {
		seen[r.Host] = true
		if got := r.Header.Get("Authorization"); got != want["http://"+r.Host] {
			t.Errorf("%s%s was sent %q", r.Host, r.URL, got)
		}
	}
	if len(seen) != len(want) {
		t.Errorf("only %v had requests", seen)
	}
}

func TestFolders(t *testing.T) {
	f := newFakeHub(t, nil)
	t.Chdir(t.TempDir())
	testkit.Check(writeFile(testRepo+"/config.json", "{}"))
	if dir := testkit.Must(Resolve(t.Context(), testRepo, nil)); dir != testkit.Must(filepath.Abs(testRepo)) {
		t.Errorf("resolved to %s", dir)
	}
	_, err := Resolve(t.Context(), testRepo+"/config.json", nil)
	wantError(t, err, "is a file")
	for _, name := range []string{"", "model", "./gone", "../gone", "/no/such", "a/b/c", "a/b@", "a/b@../c", "a--b/c"} {
		_, err := Resolve(t.Context(), name, nil)
		wantError(t, err, "neither an existing folder nor a Hugging Face name")
	}
	if len(f.takeRequests()) > 0 {
		t.Error("the network was used")
	}
}

func TestRefusalsAreExplained(t *testing.T) {
	for _, test := range []struct {
		name  string
		files map[string]string
		want  string
	}{
		{"owner/mdoel", nil, "check the name's spelling"},
		{"owner/gated", nil, "gated: accept its terms"},
		{"owner/busy", nil, "503 Service Unavailable (tried 5 times)"},
		{testRepo + "@v9", nil, "no such branch"},
		{testRepo, map[string]string{"mm_projector.bin": ""}, "nor pytorch_model.bin"},
		{testRepo, map[string]string{"model.onnx": ""}, "neither model.safetensors"},
		{testRepo, map[string]string{"model.safetensors.index.json": `{"weight_map": {"a": "../a"}}`}, "outside the model's folder"},
		{testRepo, map[string]string{"model.safetensors.index.json": `{"weight_map": {"a": "gone"}}`}, "gone: the model has no such file"},
	} {
		m, _ := parseName(test.name)
		_, err := newFakeHub(t, test.files).client.resolve(t.Context(), m, nil)
		wantError(t, err, test.want)
	}
}

func TestAcceptedNamesStayInsideTheirCache(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "/", ".", "..", "-", "@"}), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		name := "o/m" + strings.Join(pieces.Draw(t, "repo"), "") + "@" + strings.Join(pieces.Draw(t, "revision"), "")
		m, ok := parseName(name)
		cache := newRepoCache("/cache", m.repo)
		if ok && (filepath.Dir(cache.dir) != "/cache" || !strings.HasPrefix(cache.ref(m.revision), cache.dir+"/refs/")) {
			t.Fatalf("%q is kept at %s", name, cache.ref(m.revision))
		}
	})
}

func TestEnvironment(t *testing.T) {
	clearEnvironment(t)
	home := os.Getenv("HOME")
	testkit.Check(writeFile(filepath.Join(home, "hf/token"), "saved\n"))
	testkit.Check(writeFile(filepath.Join(home, "elsewhere"), "moved"))

	// Each variable overrides those before it.
	for _, step := range []struct{ variable, value, cache, token string }{
		{"XDG_CACHE_HOME", home + "/xdg", "xdg/huggingface/hub", ""},
		{"HF_HOME", "~/hf", "hf/hub", "saved"},
		{"HF_HUB_CACHE", home + "/models", "models", "saved"},
		{"HF_TOKEN_PATH", home + "/elsewhere", "models", "moved"},
		{"HF_TOKEN", "given", "models", "given"},
	} {
		t.Setenv(step.variable, step.value)
		if c := testkit.Must(clientFromEnvironment()); c.cacheDir != filepath.Join(home, step.cache) || c.token != step.token {
			t.Errorf("with %s, the cache is %s and the token %q", step.variable, c.cacheDir, c.token)
		}
	}

	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "300")
	if timeout := testkit.Must(clientFromEnvironment()).stallTimeout; timeout != 5*time.Minute {
		t.Errorf("the timeout is %s", timeout)
	}
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "soon")
	_, err := clientFromEnvironment()
	wantError(t, err, "HF_HUB_DOWNLOAD_TIMEOUT")
}
