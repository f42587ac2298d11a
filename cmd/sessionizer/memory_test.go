//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func (c *child) fails(words ...string) {
	c.t.Helper()
	c.awaitLog(`"msg":"stopped"`, 1)
	_ = c.cmd.Wait()
	if c.cmd.ProcessState.ExitCode() != exitFailed {
		c.t.Fatalf("it ended with %v", c.cmd.ProcessState)
	}
	testbed.Mentions(c.t, c.log.String(), words...)
}

func TestStateThatOutgrowsMemoryStopsTheServiceAndIsNotLost(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	b.CreateTopic(b.Input, 1, nil)
	const keys = 6000
	records := []*kgo.Record{kgo.KeyStringRecord("whale", fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 500_000)))}
	for i := range keys - 1 {
		records = append(records, kgo.KeyStringRecord(fmt.Sprint(i), fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 10_000))))
	}
	for some := range slices.Chunk(records, 500) {
		b.Produce(some...)
	}
	run := func(limit string) *child {
		return spawn(t, b.Environ("QUERY=SELECT _key, length(first(text)) FROM e GROUP BY 1, SESSION('1h')", "MEMORY_LIMIT="+limit), "run", "--until-end", "--flush")
	}
	run("96MiB").fails("memory is running short", "the state does not fit in memory", `The largest keys are \"whale\"`)
	run("64MiB").fails("its state does not fit in memory: restoring it takes")
	run("1GiB").succeeds()
	if results := b.Values(b.Output); len(results) != keys {
		t.Errorf("%d results", len(results))
	}
}
