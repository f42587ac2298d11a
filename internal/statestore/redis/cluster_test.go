package redis_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAClusterServesEveryMethodAndNamesItsFaults(t *testing.T) {
	t.Parallel()
	g := testbed.StartCluster(t, nil)
	db := open(t, g.URL)
	exercise(t, db)
	exercise(t, open(t, "redis://"+g.Replicas[0].Address()+"?read_only=true&addr="+g.Replicas[1].Address()))

	// The cases share one cluster, which is slow to start.
	t.Run("taken for one server", func(t *testing.T) { checkNodeIsRecognized(t, g) })
	t.Run("one master differs", func(t *testing.T) { checkEveryMasterIsProbed(t, g, db) })
	t.Run("a slot migrates", func(t *testing.T) { checkMigrationLosesNoKey(t, g, db) })
	t.Run("one way to learn the slots is enough", func(t *testing.T) { checkEitherSlotCommandServes(t, g) })
}

func checkNodeIsRecognized(t *testing.T, g *testbed.RedisGroup) {
	for _, node := range slices.Concat(g.Masters, g.Replicas) {
		advice := "use redis+cluster://" + node.Address()
		fails(t, probe(t, node.Address()), fatal, advice)
		fails(t, probe(t, "redis://"+node.Address()+"/1"), fatal, advice)
		_, err := open(t, node.Address()).Keys(t.Context(), prefix)
		fails(t, err, fatal, advice)
	}
}

func checkEveryMasterIsProbed(t *testing.T, g *testbed.RedisGroup, db redis.DB) {
	for _, master := range g.Masters {
		master.Do("config", "set", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
		if risks := db.Risks(t.Context()); len(risks) != 1 {
			t.Errorf("got %q", risks)
		} else {
			testbed.Mentions(t, risks[0], master.Address())
		}
		master.Do("config", "set", "maxmemory", 0)

		for _, command := range []string{"set", "asking"} {
			master.Do("acl", "setuser", "sessionizer", "-"+command)
			fails(t, db.Probe(t.Context(), prefix), fatal, "'"+command+"'")
			master.Do("acl", "setuser", "sessionizer", "+"+command)
		}
	}
}

func checkMigrationLosesNoKey(t *testing.T, g *testbed.RedisGroup, db redis.DB) {
	ctx := t.Context()
	entries := chunks(1)
	keys := []string{entries[0].Key, entries[1].Key}
	testbed.Must(t, db.Put(ctx, entries))
	expectBothKeys := func() {
		t.Helper()
		testbed.Must(t, db.Put(ctx, entries))
		if values, err := db.Get(ctx, keys); err != nil || fmt.Sprintf("%s", values) != fmt.Sprint(keys) {
			t.Fatalf("got %q, %v", values, err)
		}
		if n, err := db.Count(ctx, keys); err != nil || n != 2 {
			t.Fatalf("counted %d, %v", n, err)
		}
	}

	i := slices.IndexFunc(g.Masters, func(s *testbed.RedisServer) bool { return s.Size() > 0 })
	from := g.Masters[i]
	to := g.Masters[(i+1)%3]
	slot := from.Do("cluster", "keyslot", keys[0])
	target := to.Do("cluster", "myid")
	to.Do("cluster", "setslot", slot, "importing", from.Do("cluster", "myid"))
	from.Do("cluster", "setslot", slot, "migrating", target)
	from.Do("migrate", "127.0.0.1", to.Port, keys[0], 0, 60000)
	testbed.Must(t, db.Put(ctx, entries))

	// While the keys are split between two masters, they must not pass for lost keys.
	_, err := db.Get(ctx, keys)
	fails(t, err, retried, "TRYAGAIN")
	_, err = db.Count(ctx, keys)
	fails(t, err, retried, "TRYAGAIN")

	from.Do("migrate", "127.0.0.1", to.Port, "", 0, 60000, "keys", keys[1], entries[0].Index)
	expectBothKeys()
	for _, master := range []*testbed.RedisServer{to, from, g.Masters[(i+2)%3]} {
		master.Do("cluster", "setslot", slot, "node", target)
	}
	expectBothKeys()
	exercise(t, db)
}

func checkEitherSlotCommandServes(t *testing.T, g *testbed.RedisGroup) {
	setRule := func(rule string) {
		for _, node := range slices.Concat(g.Masters, g.Replicas) {
			node.Do("acl", "setuser", "sessionizer", rule)
		}
	}

	setRule("-cluster|slots")
	exercise(t, open(t, g.URL))
	setRule("-cluster|shards")
	fails(t, probe(t, g.URL), fatal, "'cluster|shards'")
	setRule("+cluster|slots")
	exercise(t, open(t, g.URL))
}

func TestAClusterReplacesAMaster(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testbed.RedisServer){
		"dead":   (*testbed.RedisServer).Kill,
		"silent": (*testbed.RedisServer).Freeze,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			certificate := testbed.NewCertificate(t)
			g := testbed.StartCluster(t, certificate)
			db := open(t, g.URL+"?"+impatient, certificate.RedisSettings()...)
			retryUntilDone(t, func() error { return db.Put(t.Context(), chunks(20)) })

			g.Failover(lose)
			retryUntilDone(t, func() error { return db.Put(t.Context(), chunks(40)) })
			retryUntilDone(t, func() error { return db.Probe(t.Context(), prefix) })
			var keys []string
			retryUntilDone(t, func() (err error) {
				keys, err = db.Keys(t.Context(), prefix+"{in")
				return err
			})
			if len(keys) != 120 {
				t.Errorf("found %d keys, want 120", len(keys))
			}
		})
	}
}
