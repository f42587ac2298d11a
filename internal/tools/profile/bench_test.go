package profile

import (
	"bytes"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
	"github.com/sessionizer/sessionizer/internal/tools/generate"
)

func BenchmarkClicks(b *testing.B) {
	const count = 300_000
	var clicks bytes.Buffer
	stream := generate.Options{Seed: 1, Count: count, Visitors: 10_000, Disorder: 20 * time.Second, Start: &start}
	_, err := generate.Run(b.Context(), stream, generate.Lines(&clicks))
	testbed.Must(b, err)

	options := Options{Now: start.UnixMicro(), Warn: func(message string) { b.Error(message) }}
	files, err := eventfile.Find([]string{testbed.File(b, "clicks.jsonl", clicks.String())}, nil, options.Warn)
	testbed.Must(b, err)

	for b.Loop() {
		_, err := Run(files, options)
		testbed.Must(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/event")
}
