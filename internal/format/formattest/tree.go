package formattest

import (
	"bytes"
	"encoding/json"
	"math/big"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format"
)

// A tree is a value as encoding/json decodes it into an any. Tests compare our readers with the libraries as trees.

// ParseJSON returns the tree of a JSON text, with each number as ExactNumber gives it.
func ParseJSON(t *testing.T, text []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil || !json.Valid(text) {
		t.Fatalf("%q is not JSON: %v", text, err)
	}
	return withExactNumbers(tree)
}

func withExactNumbers(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for name, member := range tree {
			tree[name] = withExactNumbers(member)
		}
	case []any:
		for i, element := range tree {
			tree[i] = withExactNumbers(element)
		}
	case json.Number:
		return ExactNumber(string(tree))
	}
	return tree
}

// ExactNumber returns a number as a fraction in its lowest terms, or nil if JSON cannot hold the number.
func ExactNumber(text string) any {
	if n, ok := new(big.Rat).SetString(text); ok {
		return json.Number(n.RatString())
	}
	return nil
}

// Follow returns the part of a tree that a path leads to, or nil.
func Follow(tree any, path format.Path) any {
	for _, step := range path {
		if !step.IsIndex {
			members, _ := tree.(map[string]any)
			tree = members[step.Name]
			continue
		}
		elements, _ := tree.([]any)
		if step.Index >= len(elements) {
			return nil
		}
		tree = elements[step.Index]
	}
	return tree
}
