package tokenizer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
)

// folder is the path of a model folder.
type folder string

// readTokenizer reads the first format that the folder has.
func (dir folder) readTokenizer() (*file, error) {
	var (
		settings config
		f        file
	)
	if err := dir.read("tokenizer_config.json", settings.parse); err != nil {
		return nil, err
	}
	if dir.has("tokenizer.json") {
		if err := dir.read("tokenizer.json", f.parse); err != nil {
			return nil, err
		}
		settings.apply(&f)
		return &f, nil
	}

	if settings.AddedTokens == nil && dir.has("added_tokens.json") {
		var err error
		if settings.AddedTokens, err = dir.readOldAddedTokens(); err != nil {
			return nil, err
		}
	}
	switch {
	case dir.has("tokenizer.model"):
		return &f, dir.read("tokenizer.model", func(data []byte) error {
			return f.parseSentencePiece(data, settings.AddedTokens)
		})
	case dir.has("vocab.json") && settings.class() == "Qwen2Tokenizer":
		settings.useQwen2Pipeline(&f)
		settings.overrideAddedTokens(&f)
		return &f, errors.Join(dir.readJSON("vocab.json", &f.Model.Vocab), dir.read("merges.txt", f.Model.parseMerges))
	case dir.has("vocab.json"):
		return nil, unsupported("%s with tokenizer_class %q and no tokenizer.json", dir.path("vocab.json"), settings.TokenizerClass)
	default:
		return nil, fmt.Errorf("%s has no tokenizer.json, tokenizer.model or vocab.json: %w", dir, fs.ErrNotExist)
	}
}

// readOldAddedTokens reads added_tokens.json, which holds the added tokens where the config has no
// added_tokens_decoder. Its control tokens are those that a setting such as pad_token names.
func (dir folder) readOldAddedTokens() (map[int32]addedToken, error) {
	var (
		ids     map[string]int32
		special = map[string]bool{}
	)
	if err := dir.readJSON("added_tokens.json", &ids); err != nil {
		return nil, err
	}
	for _, name := range []string{"tokenizer_config.json", "special_tokens_map.json"} {
		var settings map[string]any
		if err := dir.readJSON(name, &settings); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for key, value := range settings {
			if strings.HasSuffix(key, "_token") || strings.HasSuffix(key, "_special_tokens") {
				collectSpellings(special, value)
			}
		}
	}
	added := map[int32]addedToken{}
	for content, id := range ids {
		if _, taken := added[id]; taken {
			return nil, fmt.Errorf("%s: two tokens have id %d", dir.path("added_tokens.json"), id)
		}
		added[id] = addedToken{Content: content, Special: special[content]}
	}
	return added, nil
}

// collectSpellings adds the tokens of a setting: a spelling, a description or a list of either.
func collectSpellings(spellings map[string]bool, setting any) {
	switch setting := setting.(type) {
	case string:
		spellings[setting] = true
	case map[string]any:
		collectSpellings(spellings, setting["content"])
	case []any:
		for _, token := range setting {
			collectSpellings(spellings, token)
		}
	}
}

func (dir folder) path(name string) string {
	return filepath.Join(string(dir), name)
}

// has counts a file that cannot be read, so that reading it says why.
func (dir folder) has(name string) bool {
	_, err := os.Lstat(dir.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (dir folder) read(name string, parse func([]byte) error) error {
	data, err := os.ReadFile(dir.path(name))
	if err != nil {
		return err
	}
	if err := parse(data); err != nil {
		return fmt.Errorf("%s: %w", dir.path(name), err)
	}
	return nil
}

func (dir folder) readJSON(name string, value any) error {
	return dir.read(name, func(data []byte) error { return json.Unmarshal(data, value) })
}
