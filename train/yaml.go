package train

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// readYAML overrides the fields that a file names.
func readYAML(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := decodeYAML(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// override sets the fields of a struct that settings name.
func override(into any, settings map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		data, err := yaml.Marshal(map[string]any{key: settings[key]})
		if err == nil {
			err = decodeYAML(data, into)
		}
		if _, mistyped := errors.AsType[*yaml.TypeError](err); mistyped { // whose line numbers are not the file's
			return fmt.Errorf("%s: %v is not a known setting with a value of the right kind", key, settings[key])
		} else if err != nil {
			return err
		}
	}
	return nil
}

// decodeYAML refuses unknown keys, a second document, and fractions for whole numbers.
func decodeYAML(data []byte, into any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var more any
	if err := decoder.Decode(&more); more != nil || err != nil && !errors.Is(err, io.EOF) {
		return errors.New("settings follow a second ---, and a config is one document")
	}

	// The decoder would cut epochs: 1.9 down to 1.
	var written map[string]any
	if err := yaml.Unmarshal(data, &written); err != nil {
		return err
	}
	if reflect.TypeOf(into).Elem().Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(reflect.TypeOf(into).Elem()) {
		key, kind := field.Tag.Get("yaml"), field.Type.Kind()
		if number, ok := written[key].(float64); ok && kind != reflect.Float64 && kind != reflect.String && number != math.Trunc(number) {
			return fmt.Errorf("%s is %v, and must be a whole number", key, number)
		}
	}
	return nil
}

// differences describes each key of an earlier YAML document whose value a later one has changed.
func differences(earlier, later []byte) (changed []string, err error) {
	var was, is map[string]any
	err = errors.Join(yaml.Unmarshal(earlier, &was), yaml.Unmarshal(later, &is))
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if fmt.Sprint(was[key]) != fmt.Sprint(is[key]) {
			changed = append(changed, fmt.Sprintf("%s was %v, and is now %v", key, was[key], is[key]))
		}
	}
	return changed, err
}
