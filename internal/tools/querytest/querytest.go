// Package querytest runs users' tests of their queries: YAML files that send events, advance the watermark and
// expect rows. docs/testing.md describes the files.
//
// A test drives a task.Set with one task, so every rule about records and time is the service's. The clock stands
// still during a test. All that a query yields must be expected, so that a test cannot pass by leaving something out.
//
// A file is read as YAML nodes (yaml.go) and then as scripts (script.go). run.go takes a script's steps through a
// driver, and compare.go holds the outcome against an expectation. update.go edits the file's own text.
package querytest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/tools/wholefile"
)

// Verdict is what came of a file.
type Verdict uint8

// The verdicts.
const (
	Passed  Verdict = iota
	Updated         // it passes now that its expectations have been rewritten
	Failed          // the query did something that the file does not expect
	Wrong           // the file, its settings or its query cannot be run
)

func (v Verdict) String() string { return [...]string{"ok", "updated", "FAIL", "ERROR"}[v] }

// Options says how to run tests.
type Options struct {
	Update bool
	Now    time.Time // the clock, against which an event can be too far in the future
	Report io.Writer
}

// Find returns the files that some paths name. A folder stands for the YAML files in and below it, and must have one.
func Find(paths []string) (files []string, err error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		found := []string{path}
		if info.IsDir() {
			found, err = findInFolder(path)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func findInFolder(folder string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("in %s: %w", folder, err)
		}
		isHidden := path != "." && strings.HasPrefix(entry.Name(), ".")
		if isHidden && entry.IsDir() {
			return fs.SkipDir
		}
		isYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
		if isYAML && !isHidden && !entry.IsDir() {
			files = append(files, filepath.Join(folder, path))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("the folder %s has no tests, which are files that end in .yaml or .yml", folder)
	}
	return files, err
}

// Run runs the tests in a file, and reports on them. Meanwhile the file's folder is the process's working directory,
// so that every path in the settings and the query is relative to the file.
func Run(path string, options Options) Verdict {
	var verdict Verdict
	var findings []finding
	err := inFolder(filepath.Dir(path), func() (err error) {
		verdict, findings, err = runFile(filepath.Base(path), options)
		return err
	})
	if err != nil {
		verdict = Wrong
		mistake, hasLine := errors.AsType[finding](err)
		if !hasLine {
			mistake = finding{text: err.Error()}
		}
		findings = append(findings, mistake)
	}

	fmt.Fprintf(options.Report, "%-7s %s\n", verdict, terminal.Printable(path))
	for _, f := range findings {
		f.print(options.Report, path)
	}
	return verdict
}

func inFolder(folder string, work func() error) error {
	previous, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := os.Chdir(folder); err != nil {
		return err
	}
	err = work()
	return errors.Join(err, os.Chdir(previous))
}

func runFile(name string, options Options) (Verdict, []finding, error) {
	text, err := readSource(name)
	if err != nil {
		return Wrong, nil, err
	}
	result, err := runSource(text, options.Now)
	switch {
	case err != nil:
		return Wrong, nil, err
	case result.passes():
		return Passed, result.notes, nil
	case !options.Update:
		return Failed, result.findings(), nil
	case len(result.faults) > 0:
		refusal := finding{text: "--update has left the file alone, since it would hide that"}
		return Failed, append(result.faults, refusal), nil
	}

	updated, err := text.updated(result.differences)
	if err != nil {
		return Wrong, result.findings(), err
	}
	again, err := runSource(updated, options.Now)
	if err != nil || len(again.differences) > 0 {
		return Wrong, result.findings(), errors.New("--update cannot rewrite this file so that it passes; edit it by hand")
	}
	if len(again.faults) > 0 {
		refusal := finding{text: "--update has left the file alone, since then " + again.faults[0].text}
		return Failed, append(result.findings(), refusal), nil
	}
	return Updated, result.findings(), wholefile.Write(name, updated.bytes())
}

// finding is something to tell the user about a place in a file.
type finding struct {
	line int // or 0 for the whole file
	text string
}

func findingAt(line int, message string, args ...any) finding {
	return finding{line: line, text: fmt.Sprintf(message, args...)}
}

func (f finding) Error() string { return f.text }

// print writes the finding as editors and CI systems read it. The text's further lines are indented.
func (f finding) print(w io.Writer, path string) {
	prefix := path + ": "
	if f.line > 0 {
		prefix = fmt.Sprintf("%s:%d: ", path, f.line)
	}
	for line := range strings.SplitSeq(f.text, "\n") {
		fmt.Fprintln(w, terminal.Printable(prefix+line))
		prefix = "    "
	}
}
