package udf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

const (
	abiVersion = 1
	maxArity   = 255
	pageBytes  = 64 << 10

	exportABI        = "sessionizer_abi"
	exportFunctions  = "sessionizer_functions"
	exportInput      = "sessionizer_input"
	exportCall       = "sessionizer_call"
	exportInitialize = "_initialize"
)

// signatures has the type of each export, as the function signature writes it.
var signatures = map[string]string{
	exportABI:        "() -> (i32)",
	exportFunctions:  "() -> (i64)",
	exportInput:      "(i32) -> (i32)",
	exportCall:       "(i32, i32, i32) -> (i64)",
	exportInitialize: "() -> ()",
}

func signature(f api.FunctionDefinition) string {
	list := func(types []api.ValueType) string {
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = api.ValueTypeName(t)
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(f.ParamTypes()) + " -> " + list(f.ResultTypes())
}

// checkStartable checks what is needed to start the module and to ask for its version of the ABI.
func (m *module) checkStartable() error {
	exports := m.compiled.ExportedFunctions()
	if exports["_start"] != nil && exports[exportInitialize] == nil {
		return errors.New("it is a command rather than a reactor; " +
			"build it with -buildmode=c-shared in Go, or as a cdylib in Rust")
	}
	if err := m.checkImports(); err != nil {
		return err
	}
	if err := m.checkExports(exportABI); err != nil {
		return err
	}

	memory := m.compiled.ExportedMemories()["memory"]
	if memory == nil {
		return errors.New("it does not export its memory, by the name memory")
	}
	if size := int64(memory.Min()) * pageBytes; size > m.limits.MemoryBytes {
		limit := sizeText(m.limits.MemoryBytes)
		return fmt.Errorf("its initial memory of %s is over the limit of %s", sizeText(size), limit)
	}

	if exports[exportInitialize] != nil {
		return m.checkExports(exportInitialize)
	}
	return nil
}

func (m *module) checkImports() error {
	wasi := m.runtime.Module(wasi_snapshot_preview1.ModuleName).ExportedFunctionDefinitions()
	imports := m.compiled.ImportedFunctions()
	for _, f := range imports[:len(imports)-1] { // Package meter has added the last import.
		from, name, _ := f.Import()
		if from != wasi_snapshot_preview1.ModuleName || wasi[name] == nil {
			return fmt.Errorf("it imports %q from %q, which is not provided; only WASI preview 1 is", name, from)
		}
		got := signature(f)
		want := signature(wasi[name])
		if got != want {
			return fmt.Errorf("it imports %s as %s, and that is %s", name, got, want)
		}
	}
	return nil
}

// checkExports checks that the module exports some functions of the ABI, with the right types.
func (m *module) checkExports(names ...string) error {
	exports := m.compiled.ExportedFunctions()
	for _, name := range names {
		if exports[name] == nil {
			return fmt.Errorf("it does not export the function %s", name)
		}
		if got := signature(exports[name]); got != signatures[name] {
			return fmt.Errorf("it exports %s as %s, and that must be %s", name, got, signatures[name])
		}
	}
	return nil
}

// parseList parses a module's list of functions, which has a line for each.
func parseList(text string) (functions []*Function, err error) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		f, err := parseFunction(strings.Fields(line))
		if err != nil {
			return nil, fmt.Errorf("it lists the function %q, but %w", oneLine(line), err)
		}
		functions = append(functions, f)
	}
	if len(functions) == 0 {
		return nil, errors.New("it lists no functions; in Go, register them in init, since main does not run")
	}
	return functions, nil
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

func parseFunction(words []string) (*Function, error) {
	if len(words) != 4 {
		return nil, errors.New("a line must have a name, the least and the most arguments, and a type")
	}
	if !identifier.MatchString(words[0]) {
		return nil, errors.New("a name is up to 64 letters, digits and underscores, and starts with no digit")
	}

	minArgs, minErr := strconv.Atoi(words[1])
	maxArgs, maxErr := strconv.Atoi(words[2])
	inOrder := 0 <= minArgs && minArgs <= maxArgs && maxArgs <= maxArity
	if minErr != nil || maxErr != nil || !inOrder {
		return nil, fmt.Errorf("the least and the most arguments must be in order, from 0 to %d", maxArity)
	}
	kind := slices.Index(kindNames[:], words[3])
	if kind < 0 {
		return nil, fmt.Errorf("the type must be one of %s", strings.Join(kindNames[:], ", "))
	}

	return &Function{
		Name:    strings.ToLower(words[0]),
		MinArgs: minArgs,
		MaxArgs: maxArgs,
		Returns: value.Kind(kind),
	}, nil
}
