package source

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yoloConfig is an Ultralytics dataset's YAML file.
type yoloConfig struct {
	Path       string    `yaml:"path"`
	Train      yoloPaths `yaml:"train"`
	Val        yoloPaths `yaml:"val"`
	Validation yoloPaths `yaml:"validation"`
	Test       yoloPaths `yaml:"test"`
	Names      yoloNames `yaml:"names"`
	Keypoints  []int     `yaml:"kpt_shape"` // how many, and the numbers for each
}

// yoloPaths is one folder or list of images, or several.
type yoloPaths []string

func (p *yoloPaths) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(p))
	}
	if node.Value != "" {
		*p = yoloPaths{node.Value}
	}
	return nil
}

// yoloNames are the classes by number, from a map or a list.
type yoloNames map[float64]string

func (n *yoloNames) UnmarshalYAML(node *yaml.Node) error {
	var list []yaml.Node
	byKey := map[string]yaml.Node{}
	if node.Decode(&list) != nil && node.Decode(&byKey) != nil {
		return fmt.Errorf("line %d: names must be a list, or a map with each class number once", node.Line)
	}
	for i, name := range list {
		byKey[strconv.Itoa(i)] = name
	}
	*n = yoloNames{}
	for key, name := range byKey {
		class, text := parseNumber([]byte(key)), strings.TrimSpace(name.Value)
		if class != math.Trunc(class) || text == "" {
			return fmt.Errorf("line %d: a class needs a whole number and a name", name.Line)
		}
		(*n)[class] = text
	}
	return nil
}

func (in *input) yoloConfig() (config yoloConfig, err error) {
	data, err := in.labelText(in.Path)
	if err == nil {
		err = yaml.Unmarshal(data, &config)
	}
	config.Val = append(config.Val, config.Validation...)
	switch {
	case err != nil:
		return config, fmt.Errorf("not a YOLO dataset's YAML file: %w", err)
	case len(config.Names) == 0:
		return config, errors.New(`it has no "names" for its classes`)
	case len(config.Keypoints) > 0 && (len(config.Keypoints) != 2 || slices.Min(config.Keypoints) < 1):
		return config, errors.New("kpt_shape must be two numbers, such as [17, 3]")
	}
	return config, nil
}

// root returns the folder that the splits start from: the first reading of path that holds one.
func (c yoloConfig) root(file string) string {
	beside, _ := filepath.Abs(filepath.Dir(file))
	asGiven, _ := filepath.Abs(slashed(c.Path))
	for _, root := range append(yoloReadings(beside, c.Path), beside, asGiven) {
		if slices.ContainsFunc(slices.Concat(c.Train, c.Val, c.Test), func(name string) bool { return yoloLocate(name, root) != "" }) {
			return root
		}
	}
	return beside
}

// yoloLocate finds a list, or a folder of which the images or the labels are there. It returns "" for neither.
func yoloLocate(name string, roots ...string) string {
	for _, root := range roots {
		for _, path := range yoloReadings(root, name) {
			if isYOLOPath(path) || isYOLOPath(yoloLabelFolder(path)) {
				return path
			}
		}
	}
	return ""
}

func isYOLOPath(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// yoloReadings lists what a path may mean in a dataset that has moved, or that has Roboflow's
// "../train/images": itself, and then ever less of its start.
func yoloReadings(root, name string) []string {
	name = filepath.Clean(slashed(name))
	paths := []string{filepath.Join(root, name)}
	if filepath.IsAbs(name) {
		paths[0] = name
	}
	for strings.Contains(name, "/") {
		// A bare "images" could hold every split.
		if _, name, _ = strings.Cut(name, "/"); name != "images" {
			paths = append(paths, filepath.Join(root, name))
		}
	}
	return paths
}

// yoloLabelFolder returns where the labels of a folder's images are. Outside any images folder they lie beside them.
func yoloLabelFolder(folder string) string {
	if above, below, found := cutAtFolder(folder, "images"); found {
		return filepath.Join(above, "labels", below)
	}
	return folder
}
