//go:build linux

package main

import (
	"bufio"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// journeyStream describes the events and the table of the journeys' benchmark.
type journeyStream struct {
	events int
	// scale is both the number of events in each gap of 30 minutes, and the number of the table's rows.
	scale int
}

// all yields the events. They have the pace, the visitors and the disorder of the other benchmarks' clicks.
func (s journeyStream) all(yield func(clickstream.JourneyEvent) bool) {
	pace := rig.Clicks(s.scale)
	journeys := clickstream.NewJourneys(clickstream.JourneyOptions{
		Seed:      pace.Seed,
		Visitors:  pace.Visitors,
		SKUs:      s.scale,
		NewAgents: true,
	})
	random := rand.New(rand.NewPCG(pace.Seed, 1))
	for i := range s.events {
		delay := time.Duration(random.Int64N(int64(pace.Disorder)))
		at := pace.Start.Add(time.Duration(i)*pace.Step - delay)
		if !yield(journeys.NextAt(at)) {
			return
		}
	}
}

// records yields the events for a file or a topic.
func (s journeyStream) records() iter.Seq[clickstream.Event] {
	return func(yield func(clickstream.Event) bool) {
		s.all(func(e clickstream.JourneyEvent) bool { return yield(e.Event) })
	}
}

func priceOf(product int) int64 { return int64(100 + product%9973) }

// writeTable writes a CSV file with a row for each product.
func (s journeyStream) writeTable(path string) error {
	return rig.WriteFile(path, func(out *bufio.Writer) error {
		fmt.Fprintln(out, "sku,name,category,price")
		for product := 1; product <= s.scale; product++ {
			fmt.Fprintf(out, "sku-%d,Product %[1]d,category-%d,%d\n", product, product%200, priceOf(product))
		}
		return nil
	})
}
