package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const seededImport = `; import seededfuzz "github.com/sessionizer/sessionizer/test/fuzz/seeded"`

// fuzzFile is a test file with fuzz targets, or with helpers that add their seeds.
type fuzzFile struct {
	importPath string
	path       string
	targets    []string
	// seededSource is the file with its calls of f.Add and f.Fuzz redirected. Its lines keep their numbers.
	seededSource []byte
}

// findFuzzFiles returns the fuzz files of the packages that match some patterns, package by package.
func findFuzzFiles(ctx context.Context, patterns []string) ([]fuzzFile, error) {
	args := append([]string{"list", "-json=ImportPath,Dir,TestGoFiles,XTestGoFiles"}, patterns...)
	list := exec.CommandContext(ctx, "go", args...)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}

	var files []fuzzFile
	for packages := json.NewDecoder(bytes.NewReader(listing)); packages.More(); {
		var pkg struct {
			ImportPath, Dir           string
			TestGoFiles, XTestGoFiles []string
		}
		if err := packages.Decode(&pkg); err != nil {
			return nil, err
		}
		for _, name := range slices.Concat(pkg.TestGoFiles, pkg.XTestGoFiles) {
			file := fuzzFile{importPath: pkg.ImportPath, path: filepath.Join(pkg.Dir, name)}
			source, err := os.ReadFile(file.path)
			if err != nil {
				return nil, err
			}
			if err := file.parse(source); err != nil {
				return nil, err
			}
			if len(file.targets) > 0 || !bytes.Equal(file.seededSource, source) {
				files = append(files, file)
			}
		}
	}
	return files, nil
}

// edit replaces the source from start up to but not including end.
type edit struct {
	start, end token.Pos
	text       string
}

// parse sets the file's targets and its seeded source.
func (f *fuzzFile) parse(source []byte) error {
	positions := token.NewFileSet()
	syntax, err := parser.ParseFile(positions, f.path, source, parser.SkipObjectResolution)
	if err != nil {
		return err
	}

	var edits []edit
	for _, declaration := range syntax.Decls {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok {
			continue
		}
		parameter := fuzzParameter(function)
		if parameter == "" {
			continue
		}
		if function.Recv == nil && strings.HasPrefix(function.Name.Name, "Fuzz") {
			f.targets = append(f.targets, function.Name.Name)
		}
		edits = append(edits, redirectCalls(function, parameter)...)
	}
	if len(edits) > 0 {
		edits = append(edits, edit{start: syntax.Name.End(), end: syntax.Name.End(), text: seededImport})
	}

	// The last edit goes first, so that the offsets of the others stay valid.
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(b.start, a.start) })
	f.seededSource = slices.Clone(source)
	for _, e := range edits {
		start := positions.Position(e.start).Offset
		end := positions.Position(e.end).Offset
		f.seededSource = slices.Replace(f.seededSource, start, end, []byte(e.text)...)
	}
	return nil
}

// fuzzParameter returns the name of a function's *testing.F, or "" if it takes none.
func fuzzParameter(function *ast.FuncDecl) string {
	for _, field := range function.Type.Params.List {
		if types.ExprString(field.Type) == "*testing.F" && len(field.Names) > 0 {
			return field.Names[0].Name
		}
	}
	return ""
}

// redirectCalls returns the edits that turn f.Add(x) into seededfuzz.Add(f, x), and likewise for f.Fuzz.
func redirectCalls(function *ast.FuncDecl, parameter string) (edits []edit) {
	for node := range ast.Preorder(function) {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			continue
		}
		for _, method := range []string{"Add", "Fuzz"} {
			if types.ExprString(call.Fun) == parameter+"."+method {
				text := fmt.Sprintf("seededfuzz.%s(%s, ", method, parameter)
				edits = append(edits, edit{start: call.Pos(), end: call.Lparen + 1, text: text})
			}
		}
	}
	return edits
}
