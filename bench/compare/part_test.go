//go:build linux

package main

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
)

func TestAnInterruptedPartKeepsTheRoundsThatItHasNotReplaced(t *testing.T) {
	ours := report.Key{Workload: report.Direct, Engine: report.Sessionizer}
	theirs := report.Key{Workload: report.Direct, Engine: report.Flink}
	earlier := report.Run{Outcome: report.Finished, Events: 1, CPU: time.Second}
	c := &comparison{
		options: options{rounds: 3, results: filepath.Join(t.TempDir(), "results.json")},
		report:  &report.Results{},
	}
	for _, key := range []report.Key{ours, theirs, ours, theirs} {
		c.report.Add(withKey(key, earlier, nil))
	}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	err := c.takeTurns(ctx, []entrant{
		{key: ours, run: func(context.Context) (report.Run, error) { return earlier, nil }},
		{key: theirs, run: func(ctx context.Context) (report.Run, error) {
			interrupt()
			return report.Run{}, ctx.Err()
		}},
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the part ends with %v", err)
	}

	saved, err := report.Load(c.results, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	if saved.Summary(ours).Rounds != 1 || saved.Summary(theirs).Rounds != 2 {
		t.Errorf("the file holds %v", saved.Runs)
	}
}
