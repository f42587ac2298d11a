// Command fuzz finds the module's fuzz targets and runs each of them.
//
// By default a run is reproducible, so that one commit always gives one result: each target gets a fixed
// number of seeded mutations of its seed corpus. Go's own fuzzer cannot do that, since the inputs that it
// tries depend on timing. With -guided, the command runs Go's coverage-guided fuzzer instead.
//
// Targets need no change to take part. For a seeded run the command compiles their files through an
// overlay, in which calls of f.Add and f.Fuzz go to the package seeded.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/test/fuzz/seeded"
)

type options struct {
	run       string
	seed      uint64
	mutations int
	guided    time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.run, "run", "", "a regular expression for the names of the targets; by default all run")
	flag.Uint64Var(&o.seed, "seed", 1, "fixes the mutations")
	flag.IntVar(&o.mutations, "mutations", 10_000, "the number of mutated inputs for each target")
	flag.DurationVar(&o.guided, "guided", 0, "run Go's coverage-guided fuzzer on each target for this long")
	flag.Parse()

	patterns := flag.Args()
	if len(patterns) == 0 {
		patterns = []string{"./..."}
	}
	if err := fuzz(context.Background(), o, patterns); err != nil {
		fmt.Fprintln(os.Stderr, "fuzz:", err)
		os.Exit(1)
	}
}

func fuzz(ctx context.Context, o options, patterns []string) error {
	selected, err := regexp.Compile(o.run)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	files, err := findFuzzFiles(ctx, patterns)
	if err != nil {
		return err
	}

	var targets []target
	for _, file := range files {
		for _, name := range file.targets {
			if selected.MatchString(name) {
				targets = append(targets, target{importPath: file.importPath, name: name})
			}
		}
	}
	if len(targets) == 0 {
		return errors.New("no fuzz target was found")
	}

	if o.guided > 0 {
		return runGuided(ctx, o.guided, targets)
	}
	return runSeeded(ctx, o, files, targets)
}

// target is a function such as FuzzParse.
type target struct{ importPath, name string }

func runGuided(ctx context.Context, each time.Duration, targets []target) error {
	for _, t := range targets {
		fmt.Println(t.importPath, t.name)
		err := goTest(ctx, nil, t.importPath, "-run=^$", "-fuzz=^"+t.name+"$", "-fuzztime="+each.String())
		if err != nil {
			return err
		}
	}
	return nil
}

func runSeeded(ctx context.Context, o options, files []fuzzFile, targets []target) error {
	folder, err := os.MkdirTemp("", "sessionizer-fuzz")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	overlay, err := writeOverlay(folder, files)
	if err != nil {
		return err
	}

	var names, importPaths []string
	for _, t := range targets {
		names = append(names, t.name)
		importPaths = append(importPaths, t.importPath)
	}
	fmt.Printf("%d targets, %d mutations each, seed %d\n", len(targets), o.mutations, o.seed)

	environ := []string{
		fmt.Sprint(seeded.SeedVariable, "=", o.seed),
		fmt.Sprint(seeded.MutationsVariable, "=", o.mutations),
	}
	flags := []string{"-vet=off", "-overlay=" + overlay, "-run=^(" + strings.Join(names, "|") + ")$"}
	return goTest(ctx, environ, append(flags, slices.Compact(importPaths)...)...)
}

// writeOverlay writes the files' seeded versions into a folder, and returns the path for the flag -overlay.
func writeOverlay(folder string, files []fuzzFile) (string, error) {
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for i, file := range files {
		replacement := filepath.Join(folder, fmt.Sprint(i, ".go"))
		if err := os.WriteFile(replacement, file.seededSource, 0o600); err != nil {
			return "", err
		}
		overlay.Replace[file.path] = replacement
	}

	text, err := json.Marshal(overlay)
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}

func goTest(ctx context.Context, environ []string, args ...string) error {
	command := exec.CommandContext(ctx, "go", append([]string{"test"}, args...)...)
	command.Env = append(os.Environ(), environ...)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("go test: %w", err)
	}
	return nil
}
