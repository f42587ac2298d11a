package redis

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

// fromMasters calls ask for each master, and returns the distinct answers, sorted, even if some masters fail.
func (d *db) fromMasters(ctx context.Context, ask func(*redis.Client) ([]string, error)) (all []string, err error) {
	var mu sync.Mutex
	collect := func(master *redis.Client) error {
		answers, err := ask(master)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, answers...)
		return err
	}

	switch client := d.client.(type) {
	case *redis.ClusterClient:
		replaced := replacedMasters(ctx, client)
		err = client.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
			if slices.Contains(replaced, master.NodeAddress()) {
				return nil
			}
			return collect(master)
		})
	case *redis.Client:
		err = collect(client)
	}

	slices.Sort(all)
	return slices.Compact(all), err
}

// replacedMasters returns the addresses of the masters that have failed and lost their hash slots. CLUSTER SHARDS
// lists such masters until they return, and so does the client, if it may use that command.
func replacedMasters(ctx context.Context, client *redis.ClusterClient) (addresses []string) {
	for _, shard := range client.ClusterShards(ctx).Val() {
		for _, node := range shard.Nodes {
			if len(shard.Slots) > 0 || node.Health == "online" {
				continue
			}
			for _, port := range []int64{node.Port, node.TLSPort} {
				addresses = append(addresses, net.JoinHostPort(node.Endpoint, strconv.FormatInt(port, 10)))
			}
		}
	}
	return addresses
}
