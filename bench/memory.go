//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

const (
	allocationTarget = 0.1
	heapTarget       = 120
)

func (b *bench) printMemory(ctx context.Context, workloads []*workload) error {
	for _, w := range workloads {
		if err := b.profile(ctx, w); err != nil {
			return err
		}
		count, err := countAllocations(ctx, w)
		if err != nil {
			return err
		}
		each := float64(count) / float64(b.events)
		fmt.Printf("%-15s %9.3f allocations an event outside the Kafka client; target under %g: %s\n",
			w.name, each, allocationTarget, verdict(each < allocationTarget))
	}
	if b.events < eventsPerGap {
		fmt.Printf("The heap is measured only with -events %d or more.\n", eventsPerGap)
		return nil
	}
	// After one gap the sessions have opened. After four, as many have closed as
	// open, and the ends of those that closed in the last gap are remembered.
	for _, gaps := range []int{1, 4} {
		bytes, open, err := stateHeap(gaps * eventsPerGap)
		if err != nil {
			return err
		}
		each := bytes / int64(open)
		fmt.Printf("%-15s %9d bytes of heap for each of %d open sessions; target under %d: %s\n",
			fmt.Sprintf("after %d minutes", gaps*30), each, open, heapTarget, verdict(each < heapTarget))
	}
	return nil
}

func (b *bench) profile(ctx context.Context, w *workload) error {
	if b.profiles == "" {
		return nil
	}
	file, err := os.Create(filepath.Join(b.profiles, strings.ToLower(strings.Fields(w.name)[0])+".prof"))
	if err != nil {
		return err
	}
	err = pprof.StartCPUProfile(file)
	if err == nil {
		err = w.inProcess(ctx)
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

// countAllocations records every allocation of a whole run, with its stack.
func countAllocations(ctx context.Context, w *workload) (int64, error) {
	before := allocationsOutsideKafka()
	usualRate := runtime.MemProfileRate
	runtime.MemProfileRate = 1
	err := w.inProcess(ctx)
	runtime.MemProfileRate = usualRate
	return allocationsOutsideKafka() - before, err
}

func allocationsOutsideKafka() (count int64) {
	runtime.GC() // the profile is as of the last collection
	size, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, size+1000)
	size, _ = runtime.MemProfile(records, true)
	for _, record := range records[:size] {
		if !inKafkaClient(record.Stack()) {
			count += record.AllocObjects
		}
	}
	return count
}

// inKafkaClient reports whether the client is nearer the allocation than our code.
func inKafkaClient(stack []uintptr) bool {
	for frames, more := runtime.CallersFrames(stack), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if client := strings.Contains(frame.Function, "/franz-go/"); client || strings.Contains(frame.Function, "/sessionizer/") {
			return client
		}
	}
	return false
}

type discard struct{}

func (discard) Result(*engine.Result)                                     {}
func (discard) Reject(record.Partition, *record.Record, record.Rejection) {}
func (discard) Warn(record.Partition, *record.Record, record.Warning)     {}

// stateHeap returns the live heap that one partition's state takes after so many events.
func stateHeap(n int) (bytes int64, open int, err error) {
	cfg, _, err := pipeline.Load(jobSettings)
	if err != nil {
		return 0, 0, err
	}
	before := liveHeap()
	state := engine.NewState(&cfg.Job)
	worker := engine.NewWorker(&cfg.Job)
	rec := []record.Record{{Time: record.NoTime}}
	for event := range events(n) {
		rec[0].Value = event.Value
		for done := 0; done == 0; {
			done = worker.Process(state, record.Partition{}, rec, time.Now(), discard{}).Records
		}
		rec[0].Offset++
	}
	return liveHeap() - before, state.Size().Open, nil
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second frees what was in pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
