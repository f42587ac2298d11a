package admin

import (
	"context"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// Owner returns what the group's keys in Redis are labelled with.
func (s *Servers) Owner(ctx context.Context) (statestore.Owner, error) {
	id, fingerprint, err := s.Kafka.Identify(ctx)
	return statestore.Owner{Cluster: id, Fingerprint: fingerprint}, err
}

// groupKeys is the keys in Redis that start with a group's name, and which of them a reset deletes.
type groupKeys struct {
	inventory *statestore.Inventory
	live      liveKeys
	all       bool // as ResetOptions.AllKeys
}

func findKeys(ctx context.Context, servers *Servers, claims resume.Claims, all bool) (groupKeys, error) {
	owner, err := servers.Owner(ctx)
	if err != nil {
		return groupKeys{}, err
	}
	topicIDs, err := servers.Kafka.TopicIDs(ctx)
	if err != nil {
		return groupKeys{}, err
	}

	evidence := statestore.Evidence{Owner: owner, Pointers: claims, TopicIDs: topicIDs}
	inventory, err := statestore.TakeInventory(ctx, servers.Redis, servers.Pipeline.Group, evidence)
	if err != nil {
		return groupKeys{}, fmt.Errorf("listing the group's keys: %w", err)
	}
	live, err := findLiveKeys(ctx, servers, owner, all)
	return groupKeys{inventory: inventory, live: live, all: all}, err
}

// count returns the number of keys that remove deletes.
func (k groupKeys) count() int {
	if k.all {
		return k.inventory.OwnKeys() + len(k.inventory.Others)
	}
	return k.inventory.OwnKeys()
}

// describeOthers returns a line about the keys that are not this cluster's, if there are any.
func (k groupKeys) describeOthers() string {
	others := len(k.inventory.Others)
	switch {
	case others == 0:
		return ""
	case k.all:
		return fmt.Sprintf("Take care: %d of the keys may belong to a group of this name on another Kafka cluster.\n", others)
	}
	return fmt.Sprintf("%d keys under the group's name stay in Redis, since they are not shown to be this Kafka "+
		"cluster's. If no other cluster needs them, --all-keys deletes them too.\n", others)
}

func (k groupKeys) remove(ctx context.Context, servers *Servers) error {
	if err := k.live.holdings.Remove(ctx); err != nil {
		return err
	}
	if err := k.inventory.Remove(ctx); err != nil || !k.all {
		return err
	}
	return servers.Redis.Remove(ctx, k.inventory.Others)
}
