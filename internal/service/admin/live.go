package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/service/live"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// LiveGroup names the group's live keys.
func (s *Servers) LiveGroup(owner statestore.Owner) live.Group {
	return live.Group{Backend: s.Redis, Name: s.Pipeline.Group, Owner: owner, Prefix: s.Pipeline.LivePrefix}
}

// liveKeys is the live keys that a reset deletes.
type liveKeys struct {
	holdings *live.Holdings
	count    int
}

// findLiveKeys takes all as in ResetOptions.AllKeys.
func findLiveKeys(ctx context.Context, servers *Servers, owner statestore.Owner, all bool) (keys liveKeys, err error) {
	keys.holdings, err = live.Find(ctx, servers.LiveGroup(owner), all)
	if err == nil {
		keys.count, err = keys.holdings.Count(ctx)
	}
	if err != nil {
		return keys, fmt.Errorf("listing the group's live keys: %w", err)
	}
	return keys, nil
}

// exist reports whether there is anything to delete.
func (k liveKeys) exist() bool { return k.count > 0 || k.holdings.IsRegistered() }

// describe returns a line for the list of what a reset deletes, if there is anything.
func (k liveKeys) describe() string {
	if !k.exist() {
		return ""
	}
	var prefixes []string
	for _, prefix := range k.holdings.Prefixes() {
		prefixes = append(prefixes, fmt.Sprintf("%q", prefix))
	}
	return fmt.Sprintf("  %d live keys that it has written under %s\n", k.count, strings.Join(prefixes, " and "))
}
