package safetensors

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
)

// A model's weights are in SingleFile, or else in the shards that IndexFile names.
const (
	SingleFile = "model.safetensors"
	IndexFile  = "model.safetensors.index.json"
)

// ErrPickled marks a model whose only weights are in PyTorch's pickle format.
var ErrPickled = errors.New("its weights are PyTorch .bin files, and only safetensors are read: " +
	"convert them by loading the model in transformers and calling save_pretrained")

// OpenDir maps the weights of a model folder in transformers' layout.
func OpenDir(dir string) (*Set, error) {
	index, err := readIndex(dir)
	if err != nil {
		return nil, err
	}
	if index == nil {
		return Open(filepath.Join(dir, SingleFile))
	}
	set := &Set{entries: map[string]Entry{}, metadata: map[string]string{}}
	if err := set.addShards(dir, index); err != nil {
		return nil, errors.Join(err, set.Close())
	}
	return set, nil
}

// WeightFiles returns the files that [OpenDir] would map, relative to dir. Shards need not exist.
func WeightFiles(dir string) ([]string, error) {
	index, err := readIndex(dir)
	if err != nil {
		return nil, err
	}
	if index == nil {
		return []string{SingleFile}, nil
	}
	return index.shards(), nil
}

// shardIndex maps each tensor's name to its file.
type shardIndex map[string]string

func (index shardIndex) shards() []string {
	return slices.Compact(slices.Sorted(maps.Values(index)))
}

// readIndex returns nil if the folder has a single file, which transformers prefers too.
func readIndex(dir string) (shardIndex, error) {
	if _, err := os.Stat(filepath.Join(dir, SingleFile)); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	path := filepath.Join(dir, IndexFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, explainNoWeights(dir)
	} else if err != nil {
		return nil, err
	}

	var file struct {
		WeightMap shardIndex `json:"weight_map"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(file.WeightMap) == 0 {
		return nil, fmt.Errorf("%s: weight_map names no tensor", path)
	}
	for _, shard := range file.WeightMap.shards() {
		// The test is on the name alone, because a Hugging Face cache is made of links.
		if !filepath.IsLocal(shard) {
			return nil, fmt.Errorf("%s: shard %q is outside the model's folder", path, shard)
		}
	}
	return file.WeightMap, nil
}

func explainNoWeights(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(files, func(file os.DirEntry) bool { return filepath.Ext(file.Name()) == ".bin" }) {
		return fmt.Errorf("%s has no %s: %w", dir, SingleFile, ErrPickled)
	}
	return fmt.Errorf("%s has neither %s nor %s", dir, SingleFile, IndexFile)
}

// addShards maps every shard, and requires each tensor to be just where the index says.
func (s *Set) addShards(dir string, index shardIndex) error {
	indexPath := filepath.Join(dir, IndexFile)
	for _, file := range index.shards() {
		shard, err := Open(filepath.Join(dir, file))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s names a shard that is missing: %w", indexPath, err)
		} else if err != nil {
			return err
		}
		s.mappings = append(s.mappings, shard.mappings...)
		for _, name := range shard.Names() {
			if index[name] != file {
				return fmt.Errorf("%s does not list tensor %q under %s, which holds it", indexPath, name, file)
			}
		}
		maps.Copy(s.entries, shard.entries)
		maps.Copy(s.metadata, shard.metadata)
	}
	for _, name := range slices.Sorted(maps.Keys(index)) {
		if _, ok := s.entries[name]; !ok {
			return fmt.Errorf("%s lists tensor %q under %s, which lacks it", indexPath, name, index[name])
		}
	}
	return nil
}
