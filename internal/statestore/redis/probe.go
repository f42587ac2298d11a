package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// probeKeys is the number of hash tags that a probe uses, enough to meet each master of a cluster of a dozen.
	probeKeys    = 64
	risksTimeout = 2 * time.Second
)

// Probe ignores what the commands return, so another process's writes to the same keys do no harm.
func (d *db) Probe(ctx context.Context, prefix string) error {
	err := d.acrossHashSlots(ctx, prefix, func(p redis.Pipeliner, index string) {
		chunk := index + ":chunk"
		p.ZAdd(ctx, index, redis.Z{Member: index})
		p.Set(ctx, chunk, "", 0)
		p.MGet(ctx, chunk)
		p.ZRangeArgs(ctx, redis.ZRangeArgs{
			Key:     index,
			Start:   0,
			Stop:    0,
			ByScore: true,
		})
		p.Unlink(ctx, chunk)
		p.ZRem(ctx, index, index)
	})
	if err == nil && d.address.mode == cluster {
		err = d.probeAsking(ctx)
	}
	return d.classify(ctx, err)
}

// probeAsking checks the permission for ASKING, whose lack would otherwise show only once a hash slot migrates.
func (d *db) probeAsking(ctx context.Context) error {
	_, err := d.fromMasters(ctx, func(master *redis.Client) ([]string, error) {
		if err := master.Do(ctx, "asking").Err(); redis.IsPermissionError(err) {
			return nil, err
		}
		return nil, nil
	})
	return err
}

// acrossHashSlots runs commands on keys all over a cluster. It returns every distinct denial, or else the first error.
func (d *db) acrossHashSlots(ctx context.Context, prefix string, queue func(p redis.Pipeliner, key string)) error {
	pipeline := d.client.Pipeline()
	for i := range probeKeys {
		queue(pipeline, fmt.Sprintf("%s{probe%d}", prefix, i))
	}
	commands, firstErr := pipeline.Exec(ctx)

	var denials []error
	seen := map[string]bool{}
	for _, command := range commands {
		if err := command.Err(); redis.IsPermissionError(err) && !seen[err.Error()] {
			seen[err.Error()] = true
			denials = append(denials, err)
		}
	}
	if len(denials) > 0 {
		return errors.Join(denials...)
	}
	return firstErr
}

// Risks uses INFO, which managed services allow even where they forbid CONFIG.
func (d *db) Risks(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, risksTimeout)
	defer cancel()

	risks, _ := d.fromMasters(ctx, func(master *redis.Client) ([]string, error) {
		info := master.InfoMap(ctx, "memory")
		// The volatile policies spare keys that have no TTL, and without a limit nothing is evicted.
		policy := info.Item("Memory", "maxmemory_policy")
		if !strings.HasPrefix(policy, "allkeys-") || info.Item("Memory", "maxmemory") == "0" {
			return nil, nil
		}

		where := d.address.String()
		if d.address.mode == cluster {
			where = master.Options().Addr
		}
		risk := fmt.Sprintf("Redis at %s has maxmemory-policy %s, so it drops checkpoints when it is full; "+
			"set that to noeviction", where, policy)
		return []string{risk}, nil
	})
	return risks
}
