package journal

import (
	"crypto/sha256"
	"fmt"
	"reflect"
)

// Key hashes a list of strings, byte slices, numbers and booleans, or of named types of them.
// Integers count by their value, whatever their width. It panics on a part of any other type.
func Key(parts ...any) [32]byte {
	hash := sha256.New()
	for _, part := range parts {
		kind, content := spell(part)
		fmt.Fprintf(hash, "%s %d:", kind, len(content))
		hash.Write(content)
	}
	return [32]byte(hash.Sum(nil))
}

func spell(part any) (kind string, content []byte) {
	switch v := reflect.ValueOf(part); {
	case v.Kind() == reflect.String:
		return "string", []byte(v.String())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return "bytes", v.Bytes()
	case v.Kind() == reflect.Bool:
		return "bool", fmt.Append(nil, v.Bool())
	case v.CanInt():
		return "integer", fmt.Append(nil, v.Int())
	case v.CanUint():
		return "integer", fmt.Append(nil, v.Uint())
	case v.CanFloat():
		return "float", fmt.Append(nil, v.Float())
	}
	panic(fmt.Sprintf("journal: a %T cannot be part of a key", part))
}
