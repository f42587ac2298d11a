package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestReplayReadsWhatItHasWritten(t *testing.T) {
	visits := []string{"QUERY_FILE=" + repositoryRoot + "/examples/visits.sql"}
	totals := []string{`QUERY=SELECT user_id, sum(events) AS n, sum(revenue) AS spent
		FROM visits GROUP BY user_id, TUMBLE("window".start, '1d')`}
	for _, name := range []string{"a.jsonl", "a.csv", "a.tsv.gz", "a.parquet"} {
		path := filepath.Join(t.TempDir(), name)
		if wrote := invoke(visits, "", "replay", "--output", path, exampleClicks); wrote.stdout != "" {
			t.Errorf("%s: %+v", name, wrote)
		}
		got := invoke(totals, "", "replay", "--strict", path)
		testbed.Mentions(t, got.stdout+got.stderr,
			`"user_id":"ada","n":4,"spent":89.5,`, `"user_id":"bo","n":3,"spent":null,`)
	}
}

func TestAnInterruptedReplayLeavesTheOldOutput(t *testing.T) {
	path := testbed.File(t, "a.jsonl", "old")
	countFiles := func() int {
		entries, err := os.ReadDir(filepath.Dir(path))
		testbed.Must(t, err)
		return len(entries)
	}

	var stderr testbed.Buffer
	command := exec.CommandContext(t.Context(), os.Args[0], "replay", "--output", path)
	command.Env = append(testbed.Environ("KEY=u", "TIME=t"), asProduct)
	command.Stderr = &stderr
	stdin, err := command.StdinPipe()
	testbed.Must(t, err)
	testbed.Must(t, command.Start())
	_, err = stdin.Write([]byte("{\"u\":1,\"t\":1}\n{}\n"))
	testbed.Must(t, err)
	testbed.Eventually(t, "the replay has begun", func() bool { return strings.Contains(stderr.String(), "bad record") })

	filesMeanwhile := countFiles()
	testbed.Must(t, command.Process.Signal(syscall.SIGTERM))
	if command.Wait() == nil || filesMeanwhile != 2 || countFiles() != 1 || testbed.Content(t, path) != "old" {
		t.Errorf("%d files became %d, and the output is %q", filesMeanwhile, countFiles(), testbed.Content(t, path))
	}
}
