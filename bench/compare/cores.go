//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/reference"
	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// measureCores times replay on one core and on two, in turns.
func (c *comparison) measureCores(ctx context.Context) error {
	c.report.Cores = nil
	cores := firstCores(rig.ProcField("/proc/self/status", "Cpus_allowed_list"))
	if len(cores) < 2 {
		log.Print("cores: skipped, as there is only one")
		return nil
	}

	stream := input.Clicks(c.scaled(3*eventsPerGap), c.scaled(eventsPerGap))
	file := filepath.Join(c.dir, "events.jsonl")
	if _, err := rig.WriteEvents(file, stream.Events); err != nil {
		return err
	}
	expected := expect(sessions, stream)

	var walls [2][]time.Duration // on one core, and on two
	digests := map[string]bool{}
	for range 2*c.rounds - 1 {
		for i := range walls {
			wall, digest, err := c.replay(ctx, file, cores[:i+1], expected.NewCheck())
			if err != nil {
				return err
			}
			walls[i] = append(walls[i], wall)
			digests[digest] = true
		}
	}
	if len(digests) > 1 {
		return errors.New("replay's outputs are not identical")
	}

	median := func(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }
	c.report.Cores = &report.Cores{One: median(walls[0]), Two: median(walls[1])}
	log.Printf("cores: %+v", *c.report.Cores)
	return nil
}

// firstCores returns the first two cores of a list such as "0-3,8".
func firstCores(list string) (cores []string) {
	for span := range strings.SplitSeq(list, ",") {
		var first, last int
		_, _ = fmt.Sscanf(span, "%d-%d", &first, &last) // A single core has no last.
		cores = append(cores, strconv.Itoa(first))
		if last > first {
			cores = append(cores, strconv.Itoa(first+1))
		}
	}
	return cores[:min(2, len(cores))]
}

// replay runs on some cores, from a file to a file, and returns a digest of the bytes that it wrote.
func (c *comparison) replay(
	ctx context.Context, file string, cores []string, check *reference.Check,
) (wall time.Duration, digest string, err error) {
	results, err := os.Create(file + ".results")
	if err != nil {
		return 0, "", err
	}
	defer results.Close()

	command := exec.CommandContext(ctx, "taskset", "-c", strings.Join(cores, ","), c.binary, "replay", file)
	command.Env = sessions.environment("WATERMARK_DELAY=" + watermarkDelay.String())
	command.Stdout = results
	usage, err := rig.Execute(command)
	if err != nil {
		return 0, "", err
	}

	hash := sha256.New()
	lines := bufio.NewScanner(io.TeeReader(io.NewSectionReader(results, 0, math.MaxInt64), hash))
	for lines.Scan() {
		check.Add(lines.Bytes())
	}
	return usage.Wall, string(hash.Sum(nil)), errors.Join(lines.Err(), check.Err())
}
