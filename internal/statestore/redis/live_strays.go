package redis

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

func (d *db) Scan(ctx context.Context, start, pattern string, take func(keys []string) error) error {
	match := globEscaper.Replace(start) + pattern
	var mu sync.Mutex // a cluster's masters are scanned at once
	takeInTurn := func(keys []string) error {
		mu.Lock()
		defer mu.Unlock()
		return take(keys)
	}

	_, err := d.fromMasters(ctx, func(master *redis.Client) ([]string, error) {
		var cursor uint64
		for {
			keys, next, err := master.Scan(ctx, cursor, match, keysPerRequest).Result()
			if err != nil {
				return nil, d.failed(ctx, err)
			}
			if err := takeInTurn(keys); err != nil || next == 0 {
				return nil, err
			}
			cursor = next
		}
	})
	return err
}

func (d *db) EraseStrays(ctx context.Context, erasures []LiveErasure) error {
	return d.erase(ctx, straysScript, erasures)
}
