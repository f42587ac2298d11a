package redis_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const prefix = "sessionizer:"

// open returns a DB for a URL and further settings.
func open(t *testing.T, url string, settings ...string) redis.DB {
	t.Helper()
	cfg, _, err := config.Load(testbed.Environ(append(settings, "REDIS_URL="+url)...))
	testbed.Must(t, err)
	db := redis.Open(cfg.Redis)
	t.Cleanup(db.Close)
	return db
}

// chunks returns two chunks for each of a number of tasks. A chunk's value is its own key.
func chunks(tasks int) (entries []redis.Entry) {
	for i := range 2 * tasks {
		task := fmt.Sprintf("%s{in/%d}:", prefix, i/2)
		key := fmt.Sprint(task, i%2)
		entries = append(entries, redis.Entry{
			Key:      key,
			Value:    []byte(key),
			Index:    task + "index",
			Sequence: uint64(i % 2),
		})
	}
	return entries
}

// retryUntilDone retries as the service does.
func retryUntilDone(t *testing.T, try func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	testbed.Must(t, retry.Do(ctx, try, nil))
}

// exercise checks every method but Risks, and leaves no key.
func exercise(t *testing.T, db redis.DB) {
	t.Helper()
	ctx := t.Context()
	var probes errgroup.Group
	for range 4 {
		probes.Go(func() error { return db.Probe(ctx, prefix) })
	}
	testbed.Must(t, probes.Wait())

	entries := chunks(400)
	testbed.Must(t, db.Put(ctx, entries))
	var want []string
	for i, task := range slices.Collect(slices.Chunk(entries, 2)) {
		first := task[0].Key
		second := task[1].Key
		index := task[0].Index
		want = append(want, second, index)
		if i >= 10 {
			want = append(want, first)
			continue
		}

		listed, err := db.Listed(ctx, index, 0)
		testbed.Must(t, err)
		testbed.SameLines(t, listed, []string{first})
		testbed.Must(t, db.Delete(ctx, index, []string{first, first + "-absent"}))
		if listed, err := db.Listed(ctx, index, 1); err != nil || !slices.Equal(listed, []string{second}) {
			t.Fatalf("the index has %v, %v", listed, err)
		}
		values, err := db.Get(ctx, []string{first, second})
		if err != nil || values[0] != nil || string(values[1]) != second {
			t.Fatalf("got %q, %v", values, err)
		}
		if n, err := db.Count(ctx, []string{first, second}); err != nil || n != 1 {
			t.Fatalf("counted %d, %v", n, err)
		}
	}

	keys, err := db.Keys(ctx, prefix)
	testbed.Must(t, err)
	testbed.SameLines(t, keys, slices.Sorted(slices.Values(want)))
	testbed.Must(t, db.Remove(ctx, nil))
	testbed.Must(t, db.Remove(ctx, keys))
	keys, err = db.Keys(ctx, prefix)
	testbed.Must(t, err)
	testbed.SameLines(t, keys, nil)
}

// outcome is whether a caller gives up on an error.
type outcome bool

const (
	fatal   outcome = true
	retried outcome = false
)

// fails checks what an error says and whether it is fatal, and that it holds none of the tests' passwords.
func fails(t *testing.T, err error, want outcome, words ...string) {
	t.Helper()
	if err == nil || outcome(retry.IsFatal(err)) != want || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got %v, want fatal to be %v, and %q", err, want, words)
	}
	testbed.Mentions(t, err.Error(), words...)
}

func probe(t *testing.T, url string, settings ...string) error {
	t.Helper()
	return open(t, url, settings...).Probe(t.Context(), prefix)
}
