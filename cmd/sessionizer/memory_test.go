//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// fails waits for the process to stop with an error, and checks what its log says.
func (c *child) fails(words ...string) {
	c.t.Helper()
	c.awaitLog(`"msg":"stopped"`, 1)
	_ = c.cmd.Wait()
	if c.cmd.ProcessState.ExitCode() != exitFailed {
		c.t.Fatalf("the process ended with %v", c.cmd.ProcessState)
	}
	testbed.Mentions(c.t, c.log.String(), words...)
}

// checkpointsSinceErasure returns how far the base of a purge has got, or -1 if no purge lacks its base.
func checkpointsSinceErasure(b *testbed.Bed) int {
	offsets, _ := b.Admin.FetchOffsets(b.T.Context(), b.Group)
	offset, _ := offsets.Lookup(b.Input, 0)
	pointer, err := statestore.ParsePointer(offset.Metadata)
	if err != nil || pointer.Erased < pointer.First {
		return -1
	}
	return int(pointer.Last - pointer.Erased)
}

func TestStateThatOutgrowsMemoryEndsARunUntilTheEndAndIsNotLost(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	b.CreateTopic(b.Input, 1, nil)
	const keys = 6000
	event := func(key string, bytes int) *kgo.Record {
		return kgo.KeyStringRecord(key, fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", bytes)))
	}
	records := []*kgo.Record{event("largest", 500_000)}
	for i := range keys - 1 {
		records = append(records, event(fmt.Sprint(i), 10_000))
	}
	for batch := range slices.Chunk(records, 500) {
		b.Produce(batch...)
	}

	const query = "QUERY=SELECT _key, length(first(text)) FROM e GROUP BY 1, SESSION('1h')"
	run := func(limit string) *child {
		return spawn(t, b.Environ(query, "MEMORY_LIMIT="+limit), "run", "--until-end", "--flush")
	}
	run("96MiB").fails("memory is running short", "a task waits for memory", "cannot reach the end of",
		`The largest keys are \"largest\"`)
	run("64MiB").fails("its state does not fit in memory: restoring it takes")

	// The state takes 60 MB, and as much again in Redis. Together those would not fit.
	const enough = "MEMORY_LIMIT=160MiB"
	spawn(t, b.Environ(query, enough), "run", "--until-end").succeeds()

	// An erasure calls for a base, which takes some seventy barriers under this limit.
	erasing := spawn(t, b.Environ(query, enough, "FORGET_WHEN=forget"), "run").awaitTask()
	b.Produce(kgo.KeyStringRecord("absent", `{"forget":true}`))
	testbed.Eventually(t, "the base is under way", func() bool { return checkpointsSinceErasure(b) >= 10 })
	erasing.kill()
	if checkpointsSinceErasure(b) < 0 {
		t.Fatal("the base was complete before the kill")
	}
	testbed.Must(t, b.Redis.Del(t.Context(), b.Redis.Keys(t.Context(), b.Group+":*").Val()...).Err())
	spawn(t, b.Environ(query, enough), "run", "--until-end", "--flush").awaitLog("refilled", 1).succeeds()

	if results := b.Values(b.Output); len(results) != keys {
		t.Errorf("there are %d results, want %d", len(results), keys)
	}
}
