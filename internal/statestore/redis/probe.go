package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// probeSlots are enough to meet each master of a cluster of a dozen.
	probeSlots   = 64
	risksTimeout = 2 * time.Second
)

// Probe ignores what the commands return, so another's writes to the same keys do no harm.
func (d *db) Probe(ctx context.Context, prefix string) error {
	err := d.acrossSlots(ctx, prefix, func(p redis.Pipeliner, key string) {
		p.ZAdd(ctx, key, redis.Z{Member: key})
		p.Set(ctx, key+":chunk", "", 0)
		p.MGet(ctx, key+":chunk")
		p.ZRangeArgs(ctx, redis.ZRangeArgs{Key: key, Start: 0, Stop: 0, ByScore: true})
		p.Unlink(ctx, key+":chunk")
		p.ZRem(ctx, key, key)
	})
	if err == nil && d.address.mode == cluster {
		// Its lack would otherwise show only once a slot migrates.
		_, err = d.fromMasters(ctx, func(master *redis.Client) ([]string, error) {
			if err := master.Do(ctx, "asking").Err(); redis.IsPermissionError(err) {
				return nil, err
			}
			return nil, nil
		})
	}
	return d.refused(ctx, err)
}

// acrossSlots runs commands on keys all over a cluster. It returns every distinct
// denial, or else the first error.
func (d *db) acrossSlots(ctx context.Context, prefix string, queue func(p redis.Pipeliner, key string)) error {
	p := d.client.Pipeline()
	for i := range probeSlots {
		queue(p, fmt.Sprintf("%s{probe%d}", prefix, i))
	}
	commands, err := p.Exec(ctx)
	var denials []error
	for _, command := range commands {
		denial := command.Err()
		if redis.IsPermissionError(denial) && !slices.ContainsFunc(denials, func(seen error) bool { return seen.Error() == denial.Error() }) {
			denials = append(denials, denial)
		}
	}
	if len(denials) > 0 {
		return errors.Join(denials...)
	}
	return err
}

// Risks asks INFO, which managed services allow where they forbid CONFIG.
func (d *db) Risks(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, risksTimeout)
	defer cancel()
	risks, _ := d.fromMasters(ctx, func(master *redis.Client) ([]string, error) {
		info := master.InfoMap(ctx, "memory")
		// The volatile policies spare keys with no TTL, and with no limit nothing is evicted.
		policy := info.Item("Memory", "maxmemory_policy")
		if !strings.HasPrefix(policy, "allkeys-") || info.Item("Memory", "maxmemory") == "0" {
			return nil, nil
		}
		where := d.address.String()
		if d.address.mode == cluster {
			where = master.Options().Addr
		}
		return []string{fmt.Sprintf("Redis at %s has maxmemory-policy %s, so it drops checkpoints when it is full; set that to noeviction", where, policy)}, nil
	})
	return risks
}
