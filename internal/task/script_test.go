package task_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected lines of the scripts in testdata with what happens")

// A script holds scenes. A scene starts with "== its name", and has one command on each line.
// The lines after a command that start with "> " are all that the command must print.
// Lines that start with "#" are comments. group.command lists the commands.
const (
	scenePrefix    = "== "
	expectedPrefix = "> "
)

func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			script := testbed.Content(t, path)
			got, err := runScript(script)
			testbed.Must(t, err)
			if *rewrite {
				testbed.Must(t, os.WriteFile(path, []byte(got), 0o600))
				return
			}
			testbed.SameLines(t, strings.Split(got, "\n"), strings.Split(script, "\n"))
		})
	}
}

func TestTheRunnerRefusesALineThatItDoesNotKnow(t *testing.T) {
	const start = "== scene\ninput 1\n"
	for _, script := range []string{
		"run\n",
		start + "rnu\n",
		start + ">no space\n",
		start + "run nobody\n",
		start + "assign a in/7\n",
		start + "produce in/0 ada\n",
		start + "wait soon\n",
		start + "wait 1s beside in/0\n",
		start + "show all\n",
		start + "set GAP=1s\n",
		"== scene\nset GAPP=1s\ninput 1\n",
	} {
		if _, err := runScript(script); err == nil {
			t.Errorf("this script ran:\n%s", script)
		}
	}
}

// runScript returns the script with what its commands print in place of its expected lines.
func runScript(script string) (string, error) {
	var (
		out   strings.Builder
		scene *group
	)
	for i, line := range strings.Split(strings.TrimSuffix(script, "\n"), "\n") {
		if strings.HasPrefix(line, expectedPrefix) {
			continue
		}
		fmt.Fprintln(&out, line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if strings.HasPrefix(line, scenePrefix) {
			scene = newGroup()
			continue
		}

		printed, err := runLine(scene, line)
		if err != nil {
			return "", fmt.Errorf("line %d, %q: %w", i+1, line, err)
		}
		for _, text := range printed {
			fmt.Fprintln(&out, expectedPrefix+text)
		}
	}
	return out.String(), nil
}

func runLine(scene *group, line string) (printed []string, err error) {
	if scene == nil {
		return nil, errors.New("it comes before the first scene")
	}
	scene.printed = nil
	err = scene.command(line)
	return scene.printed, err
}
