//go:build linux

package main

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/sessionizer/sessionizer/bench/compare/report"
)

// pooled returns a comparison whose pool holds a stand-in for each rival of the first workload. Each stand-in repeats
// its commands, and is warm for the workload in the same place.
func pooled(t *testing.T, warmFor ...report.Workload) *comparison {
	c := &comparison{dir: t.TempDir()}
	t.Cleanup(c.pool.close)
	for i, r := range parts[0].workloads[0].rivals {
		p, err := c.startWithPipes(exec.CommandContext(t.Context(), "cat"))
		if err != nil {
			t.Fatal(err)
		}
		p.jvm = jvm{rival: r}
		p.warmFor = warmFor[i]
		c.pool.put(p)
	}
	return c
}

func TestAPeerIsSuspendedUntilItIsTaken(t *testing.T) {
	c := pooled(t, report.Rich, report.Rich, report.Rich, report.Rich)
	waiting := c.pool[1]
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(waiting.Pid, &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		t.Fatalf("the peer is not suspended: %v", err)
	}

	taken, err := c.takePeer(t.Context(), waiting.jvm, report.Rich)
	if err != nil || taken != waiting {
		t.Fatalf("the warm peer is not the one that is taken: %v", err)
	}
	defer taken.quit()
	if err := taken.ask("hello", "hello"); err != nil {
		t.Error(err)
	}
}

func TestThePoolEndsThePeersThatAreNeededLast(t *testing.T) {
	for _, each := range []struct {
		gib  int
		left []report.Engine
	}{
		{0, []report.Engine{report.Flink, report.FlinkProcess, report.FlinkSQL, report.StreamsProcess}},
		{1, []report.Engine{report.FlinkProcess, report.FlinkSQL, report.StreamsProcess}},
		{5, []report.Engine{report.FlinkProcess, report.FlinkSQL}},
		{poolGiB, nil},
	} {
		c := pooled(t, report.Direct, report.Rich, report.Rich, report.Rich)
		c.pool.makeRoom(each.gib, report.Rich)
		var left []report.Engine
		for _, p := range c.pool {
			left = append(left, p.jvm.engine)
		}
		if !slices.Equal(left, each.left) {
			t.Errorf("room for %d GiB leaves %v", each.gib, left)
		}
	}
}
