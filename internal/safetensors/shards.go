package safetensors

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A model's weights are in a single file, or else in the shards that an index names.
const (
	SingleFile      = "model.safetensors"
	IndexFile       = "model.safetensors.index.json"
	TorchSingleFile = "pytorch_model.bin"
	TorchIndexFile  = "pytorch_model.bin.index.json"
)

// LeadFiles returns the files that can lead to a model's weights. The first that a model has wins,
// as in transformers.
func LeadFiles() []string {
	return []string{SingleFile, IndexFile, TorchSingleFile, TorchIndexFile}
}

// IsIndex reports whether one of the [LeadFiles] names shards.
func IsIndex(lead string) bool { return lead == IndexFile || lead == TorchIndexFile }

// OpenDir maps the weights of a model folder in transformers' layout.
func OpenDir(dir string) (*Set, error) {
	lead, err := findLead(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, lead)
	if !IsIndex(lead) {
		return Open(path)
	}
	set := &Set{entries: map[string]Entry{}, metadata: map[string]string{}}
	if err := set.addShards(path); err != nil {
		return nil, errors.Join(err, set.Close())
	}
	return set, nil
}

// WeightFiles returns the files that [OpenDir] would map, relative to dir. Shards need not exist.
func WeightFiles(dir string) ([]string, error) {
	lead, err := findLead(dir)
	if err != nil {
		return nil, err
	}
	if !IsIndex(lead) {
		return []string{lead}, nil
	}
	index, err := readIndex(filepath.Join(dir, lead))
	return index.shards(), err
}

func findLead(dir string) (string, error) {
	for _, name := range LeadFiles() {
		if _, err := os.Stat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return name, err
		}
	}
	if _, err := os.Stat(dir); err != nil {
		return "", err
	}
	return "", fmt.Errorf("%s has neither %s", dir, strings.Join(LeadFiles(), " nor "))
}

// shardIndex maps each tensor's name to its file.
type shardIndex map[string]string

func (index shardIndex) shards() []string {
	return slices.Compact(slices.Sorted(maps.Values(index)))
}

func readIndex(path string) (shardIndex, error) {
	data, err := os.ReadFile(path)
	if err != nil {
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

// addShards maps every shard, and requires each tensor to be just where the index says.
func (s *Set) addShards(indexPath string) error {
	index, err := readIndex(indexPath)
	if err != nil {
		return err
	}
	for _, file := range index.shards() {
		shard, err := Open(filepath.Join(filepath.Dir(indexPath), file))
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
