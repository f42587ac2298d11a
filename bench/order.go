//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const (
	// orderedTarget is the most CPU that replay may take on a file in order, as a multiple of a stream's.
	orderedTarget = 1.15
	// unorderedTarget is the most resident bytes that replay may take on a file in no order.
	unorderedTarget = 500e6
	// unorderedScale makes that file 30 million events by default.
	unorderedScale = 10
)

// runOrder measures what it costs replay to take files in order of time.
func (b *bench) runOrder(ctx context.Context) error {
	inOrder := b.withFile(".ordered", b.events)
	defer inOrder.removeFiles()
	options := rig.Clicks(eventsPerGap)
	options.Disorder = 0
	if _, err := rig.WriteEvents(inOrder.file, clicks(options, b.events)); err != nil {
		return err
	}

	if err := inOrder.compareWithStream(ctx, "in order"); err != nil {
		return err
	}
	if err := b.compareWithStream(ctx, "nearly in order"); err != nil {
		return err
	}
	return b.withFile(".unordered", unorderedScale*b.events).measureUnordered(ctx)
}

// withFile returns a copy of the bench for other events, in a file that has yet to be written.
func (b *bench) withFile(suffix string, events int) *bench {
	other := *b
	other.file += suffix
	other.events = events
	other.sessions = new(int64)
	return &other
}

// streamed returns a copy of the bench whose replays take their file as a stream.
func (b *bench) streamed() *bench {
	other := *b
	other.settings = slices.Concat(b.settings, rig.Environ("WATERMARK_DELAY=5s"))
	return &other
}

// removeFiles frees the disk early. What it cannot remove goes with the benchmark's folder.
func (b *bench) removeFiles() {
	_ = os.Remove(b.file)
	_ = os.Remove(b.file + ".results")
}

// compareWithStream measures plain sessions, beside the same file as a stream.
func (b *bench) compareWithStream(ctx context.Context, name string) error {
	stream := &workload{name: "as a stream", measure: b.streamed().replay}
	file := &workload{name: name, measure: b.replay}
	if err := b.measure(ctx, []*workload{stream, file}); err != nil {
		return err
	}

	ratio := file.median().cpu.Seconds() / stream.median().cpu.Seconds()
	fmt.Printf("A file %s: %.2f times the CPU of a stream; target %g: %s\n\n",
		name, ratio, orderedTarget, metOrMissed(ratio <= orderedTarget))
	return nil
}

// measureUnordered runs plain sessions and window functions once each, on events in a random order.
func (b *bench) measureUnordered(ctx context.Context) error {
	defer b.removeFiles()
	if err := writeShuffled(b.file, events(b.events)); err != nil {
		return err
	}

	b.rounds = 1
	workloads := []*workload{
		{name: "sessions", measure: b.replay},
		{name: tagging.name, measure: func(ctx context.Context) (cost, error) { return b.replayQuery(ctx, tagging) }},
	}
	if err := b.measure(ctx, workloads); err != nil {
		return err
	}
	for _, w := range workloads {
		peak := float64(w.median().peakBytes)
		fmt.Printf("%d events in no order, %s: %.0f MB; target under %.0f: %s\n",
			b.events, w.name, peak/1e6, unorderedTarget/1e6, metOrMissed(peak < unorderedTarget))
	}
	fmt.Println()
	return nil
}

// writeShuffled writes events in a random order. It deals them into piles on disk, and shuffles each pile in memory.
func writeShuffled(path string, events iter.Seq[clickstream.Event]) error {
	const pileCount = 64
	random := rand.New(rand.NewPCG(1, 0))

	var piles []*os.File
	var writers []*bufio.Writer
	for number := range pileCount {
		pile, err := os.Create(fmt.Sprint(path, ".", number))
		if err != nil {
			return err
		}
		defer pile.Close()
		piles = append(piles, pile)
		writers = append(writers, bufio.NewWriterSize(pile, 64<<10))
	}
	for event := range events {
		fmt.Fprintf(writers[random.IntN(pileCount)], "%s\n", event.Value) // An error shows at the flush.
	}

	return rig.WriteFile(path, func(out *bufio.Writer) error {
		for number, pile := range piles {
			flushErr := writers[number].Flush()
			text, readErr := os.ReadFile(pile.Name())
			if err := errors.Join(flushErr, readErr, pile.Close(), os.Remove(pile.Name())); err != nil {
				return err
			}

			lines := slices.Collect(bytes.Lines(text))
			for _, i := range random.Perm(len(lines)) {
				_, _ = out.Write(lines[i]) // An error shows at the flush.
			}
		}
		return nil
	})
}
