//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

const (
	allocationTarget = 0.1 // allocations for each event
	heapTarget       = 120 // bytes for each open session
)

// printAllocations prints the allocations of a run in this process.
func (b *bench) printAllocations(ctx context.Context, name string, run func(context.Context) error) error {
	count, err := countAllocations(ctx, run)
	if err != nil {
		return err
	}
	each := float64(count) / float64(b.events)
	fmt.Printf("%-15s %9.3f allocations an event outside the Kafka client; target under %g: %s\n",
		name, each, allocationTarget, metOrMissed(each < allocationTarget))
	return nil
}

// printServiceAllocations prints the allocations from Kafka to Kafka, without the shuffle and with it.
func (b *bench) printServiceAllocations(ctx context.Context) error {
	if !b.hasServers() {
		fmt.Println("The service's allocations are skipped. For real servers, run: make bench")
		return nil
	}
	for partitioning, name := range [...]string{rig.ByKey: "Kafka to Kafka", rig.RoundRobin: "shuffled"} {
		k, err := b.fillKafka(ctx, events(b.events), rig.Partitioning(partitioning))
		if err != nil {
			return err
		}
		err = b.printAllocations(ctx, name, k.inProcess)
		k.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// printHeap prints the heap that the state takes.
func (b *bench) printHeap() error {
	if b.events < eventsPerGap {
		fmt.Printf("The heap is measured only with -events %d or more.\n", eventsPerGap)
		return nil
	}
	// After one gap the sessions have opened. After four, sessions close as fast as they open, and the
	// state remembers the ends of the sessions that closed in the last gap.
	for _, gaps := range []int{1, 4} {
		bytes, open, err := stateHeap(gaps * eventsPerGap)
		if err != nil {
			return err
		}
		each := bytes / int64(open)
		fmt.Printf("%-15s %9d bytes of heap for each of %d open sessions; target under %d: %s\n",
			fmt.Sprintf("after %d minutes", gaps*30), each, open, heapTarget, metOrMissed(each < heapTarget))
	}
	return nil
}

// profileReplay runs replay once more and writes its CPU profile, if -profiles names a folder.
func (b *bench) profileReplay(ctx context.Context) error {
	if b.profiles == "" {
		return nil
	}
	return rig.WriteFile(filepath.Join(b.profiles, "replay.prof"), func(out *bufio.Writer) error {
		if err := pprof.StartCPUProfile(out); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
		return b.replayInProcess(ctx)
	})
}

// countAllocations returns the allocations of a whole run, except the Kafka client's. It tells them apart
// by recording the stack of every allocation.
func countAllocations(ctx context.Context, run func(context.Context) error) (int64, error) {
	before := allocationsOutsideKafka()
	usualRate := runtime.MemProfileRate
	runtime.MemProfileRate = 1
	err := run(ctx)
	runtime.MemProfileRate = usualRate
	return allocationsOutsideKafka() - before, err
}

func allocationsOutsideKafka() (count int64) {
	runtime.GC() // The profile is as of the last collection.
	size, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, size+1000)
	size, _ = runtime.MemProfile(records, true)
	for _, site := range records[:size] {
		if !inKafkaClient(site.Stack()) {
			count += site.AllocObjects
		}
	}
	return count
}

// inKafkaClient reports whether the client is nearer the allocation than our code.
func inKafkaClient(stack []uintptr) bool {
	frames := runtime.CallersFrames(stack)
	for {
		frame, more := frames.Next()
		if strings.Contains(frame.Function, "/franz-go/") {
			return true
		}
		if strings.Contains(frame.Function, "/sessionizer/") || !more {
			return false
		}
	}
}

// stateHeap returns the live heap that one partition's state takes after n events, and the number of
// open sessions.
func stateHeap(n int) (bytes int64, open int, err error) {
	cfg, _, err := pipeline.Load(jobSettings)
	if err != nil {
		return 0, 0, err
	}

	before := liveHeap()
	state := engine.NewState(&cfg.Job)
	worker := engine.NewWorker(&cfg.Job)
	var sink counter
	batch := []record.Record{{Time: record.NoTime}}
	for event := range events(n) {
		batch[0].Value = event.Value
		for consumed := 0; consumed == 0; {
			consumed = worker.Process(state, record.Partition{}, batch, time.Now(), &sink).Records
		}
		batch[0].Offset++
	}
	return liveHeap() - before, state.Size().Open, nil
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // The second collection frees what was in pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
