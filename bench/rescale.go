//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// A rescale should move rescaleTargetSessions within rescaleTarget.
const (
	rescaleTarget         = time.Minute
	rescaleTargetSessions = 10_000_000
)

// runRescale opens a session with each event, in a group with no shuffle. It gives that group a shuffle, and
// rescales it up and down, the last time with less memory than the state takes.
func (b *bench) runRescale(ctx context.Context) error {
	if !b.hasServers() {
		return errors.New("-only rescale needs real servers; run it through make bench")
	}
	k, err := b.fillKafka(ctx, oneEventForEachUser(b.events), rig.ByKey)
	if err != nil {
		return err
	}
	defer k.close()
	settings, output := k.newGroup()
	settings = slices.Concat(settings, rig.Environ("IDLE_TIMEOUT=0"))
	if _, err := k.execute(ctx, settings, nil, "run", "--until-end"); err != nil {
		return err
	}

	fmt.Printf("Rescaling %d open sessions, from %d partitions with no shuffle\n", b.events, rig.Partitions)
	settings = slices.Concat(settings, rig.Environ("SHUFFLE=auto"))
	group := strings.TrimSuffix(output, "-out")
	const programBytes = 96 << 20
	steps := []struct{ partitions, limit int }{{8, 0}, {32, 0}, {6, 0}, {16, programBytes + 40*b.events}}
	for i, step := range steps {
		if i > 0 {
			if err := k.leaveWork(ctx, group+"-shuffle", steps[i-1].partitions); err != nil {
				return err
			}
		}
		if err := k.measureRescale(ctx, settings, step.partitions, step.limit); err != nil {
			return err
		}
	}
	return nil
}

// leaveWork aborts a record in each partition of a shuffle. A rescale must then run every receiver first, as it must
// after a stop under traffic.
func (k *kafkaBench) leaveWork(ctx context.Context, shuffle string, partitions int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.kafka), kgo.TransactionalID(shuffle),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	var records []*kgo.Record
	for partition := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: shuffle, Partition: partition})
	}
	return errors.Join(client.ProduceSync(ctx, records...).FirstErr(), client.EndTransaction(ctx, kgo.TryAbort))
}

// measureRescale takes a limit on memory in bytes, or 0 for none.
func (k *kafkaBench) measureRescale(ctx context.Context, settings []string, partitions, limit int) error {
	if limit > 0 {
		settings = slices.Concat(settings, rig.Environ(fmt.Sprintf("MEMORY_LIMIT=%dMiB", limit>>20)))
	}
	c, err := k.execute(ctx, settings, io.Discard, "rescale", "--partitions", strconv.Itoa(partitions))
	if err != nil {
		return err
	}
	fmt.Printf("to %2d partitions: %5.1f s, %5.1f s of CPU, %5d MiB peak resident memory",
		partitions, c.wall.Seconds(), c.cpu.Seconds(), c.peakBytes>>20)
	if limit > 0 {
		fmt.Printf("; limit %d MiB: %s", limit>>20, metOrMissed(c.peakBytes <= int64(limit)))
	}
	if k.events >= rescaleTargetSessions {
		fmt.Printf("; target %s: %s", rescaleTarget, metOrMissed(c.wall < rescaleTarget))
	}
	fmt.Println()
	return k.verifyHeld(ctx, settings)
}

// oneEventForEachUser yields n clicks of n users, all within one gap.
func oneEventForEachUser(n int) iter.Seq[clickstream.Event] {
	const spread = 20 * time.Minute
	start := time.Now().Add(-spread)
	return func(yield func(clickstream.Event) bool) {
		for i := range n {
			at := start.Add(spread / time.Duration(n) * time.Duration(i))
			user := fmt.Appendf(nil, "user-%09d", i)
			value := fmt.Appendf(nil, `{"user_id":%q,"ts":%d,"cents":%d}`, user, at.UnixMilli(), i%5000)
			if !yield(clickstream.Event{Key: user, Value: value, Time: at}) {
				return
			}
		}
	}
}

// verifyHeld checks that a group holds a session for each event.
func (k *kafkaBench) verifyHeld(ctx context.Context, settings []string) error {
	var listed bytes.Buffer
	if _, err := k.execute(ctx, settings, &listed, "state", "--json"); err != nil {
		return err
	}
	held := 0
	for line := range bytes.Lines(listed.Bytes()) {
		var task struct {
			Held int `json:"held"`
		}
		if err := json.Unmarshal(line, &task); err != nil {
			return err
		}
		held += task.Held
	}
	if held != k.events {
		return fmt.Errorf("the group holds %d sessions, not %d", held, k.events)
	}
	return nil
}
