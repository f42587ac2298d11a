//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// cost is what one run took.
type cost struct {
	cpu       time.Duration // user and system
	wall      time.Duration
	peakBytes int64
}

// workload is one way of processing the events.
type workload struct {
	name string
	// target is the least that the workload's rate should be, as a multiple of base's rate. Zero sets none.
	target float64
	base   *workload
	// measure does the work once.
	measure func(context.Context) (cost, error)

	costs []cost // one for each round, from the least CPU to the most
}

func (w *workload) median() cost { return w.costs[len(w.costs)/2] }

// measure has the workloads take turns, and prints their costs.
func (b *bench) measure(ctx context.Context, workloads []*workload) error {
	if err := b.takeTurns(ctx, workloads); err != nil {
		return err
	}
	for _, w := range workloads {
		b.printCost(w)
	}
	fmt.Println()
	return nil
}

// takeTurns runs the workloads in turn, round after round, and records their costs. Taking turns spreads any
// drift in the machine's speed over all workloads.
func (b *bench) takeTurns(ctx context.Context, workloads []*workload) error {
	for range b.rounds {
		for _, w := range workloads {
			c, err := w.measure(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			w.costs = append(w.costs, c)
		}
	}

	for _, w := range workloads {
		slices.SortFunc(w.costs, func(x, y cost) int { return cmp.Compare(x.cpu, y.cpu) })
	}
	return nil
}

func (b *bench) printCost(w *workload) {
	rate := func(d time.Duration) float64 { return float64(b.events) / d.Seconds() }
	median := w.median()
	slowest := w.costs[len(w.costs)-1]
	fastest := w.costs[0]

	fmt.Printf("%-16s %8.0f events a CPU-second (%.0f to %.0f)\n",
		w.name, rate(median.cpu), rate(slowest.cpu), rate(fastest.cpu))
	if w.target > 0 {
		ratio := rate(median.cpu) / rate(w.base.median().cpu)
		fmt.Printf("%25.2f times %s; target %g: %s\n", ratio, w.base.name, w.target, metOrMissed(ratio >= w.target))
	}
	if median.wall > 0 {
		fmt.Printf("%25.0f events a second, start-up included\n", rate(median.wall))
		fmt.Printf("%25d MiB peak resident memory\n", median.peakBytes>>20)
	}
}

func metOrMissed(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// ownCPU returns this process's user and system time so far.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on wrong arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// execute runs the binary to its end.
func (b *bench) execute(ctx context.Context, settings []string, stdout io.Writer, args ...string) (cost, error) {
	command := exec.CommandContext(ctx, b.binary, args...)
	command.Env = slices.Concat(jobSettings, b.settings, settings)
	command.Stdout = stdout
	usage, err := rig.Execute(command)
	return cost{cpu: usage.CPU, wall: usage.Wall, peakBytes: usage.PeakBytes}, err
}

// replayFile runs replay from the events' file to another file. Afterwards it passes each result to visit.
func (b *bench) replayFile(ctx context.Context, settings []string, visit func(result []byte) error) (cost, error) {
	return b.collect(ctx, settings, visit, "replay", b.file)
}

// collect runs a command that prints results, and keeps them in a file. Afterwards it passes each result to visit.
func (b *bench) collect(
	ctx context.Context, settings []string, visit func(result []byte) error, args ...string,
) (cost, error) {
	results, err := os.Create(b.file + ".results")
	if err != nil {
		return cost{}, err
	}
	defer results.Close()
	c, err := b.execute(ctx, settings, results, args...)
	if err != nil {
		return c, err
	}

	if _, err := results.Seek(0, io.SeekStart); err != nil {
		return c, err
	}
	lines := bufio.NewScanner(results)
	for lines.Scan() {
		if err := visit(lines.Bytes()); err != nil {
			return c, err
		}
	}
	return c, lines.Err()
}
