package redis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// impatient is the query of a URL that makes a silent server cost little time.
const impatient = "dial_timeout=500ms&read_timeout=500ms"

func TestSentinelURLs(t *testing.T) {
	t.Parallel()
	g := testbed.StartSentinel(t, nil)
	master := g.Masters[0]
	first := g.Sentinels[0].Address()
	exercise(t, open(t, g.URL))
	master.Do("config", "set", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lfu")
	testbed.Mentions(t, fmt.Sprint(open(t, g.URL).Risks(t.Context())), "/main has maxmemory-policy allkeys-lfu")
	for _, sentinel := range g.Sentinels {
		if denied := sentinel.Do("acl", "log"); strings.Contains(denied, "object s") {
			t.Errorf("the documented user was denied %s", denied)
		}
	}

	fails(t, probe(t, "redis://"+first), fatal, "use redis+sentinel://"+first+"/MASTER")
	fails(t, probe(t, "redis+cluster://"+first), fatal, "use redis+sentinel://"+first+"/MASTER")
	fails(t, probe(t, "redis+sentinel://"+first+"/other"), retried, "no master named other")
	fails(t, probe(t, strings.Replace(g.URL, "SECRET", "hunter2", 1)), fatal, "sentinel_password")
	fails(t, probe(t, strings.Replace(g.URL, "PASSWORD", "hunter2", 1)), fatal, "user and password")

	g.Sentinels[1].Kill()
	g.Sentinels[0].Do("acl", "setuser", "watcher", "-@all", "+sentinel|get-master-addr-by-name")
	const (
		login         = testbed.RedisLogin
		sentinelLogin = "sentinel_username=watcher&sentinel_password=SECRET"
	)
	for i, url := range []string{
		"redis+sentinel://" + login + g.Sentinels[1].Address() + "," + first + "/main/4?" + sentinelLogin,
		"redis-sentinel://" + login + first + "/5?" + sentinelLogin + "#main",
		"redis-sentinel://" + login + first + "/6?sentinelMasterId=main&" + sentinelLogin,
		"redis://watcher:SECRET@" + first + "/7?master_name=main&username=sessionizer&password=PASSWORD" +
			"&replica_only=true&route_randomly=true",
	} {
		testbed.Must(t, open(t, url).Put(t.Context(), chunks(1)))
		testbed.Mentions(t, master.Do("info", "keyspace"), fmt.Sprintf("db%d:keys=3", 4+i))
	}
	g.Sentinels[0].Do("acl", "setuser", "watcher", "-@all")
	fails(t, probe(t, "redis+sentinel://"+first+"/main?"+sentinelLogin), fatal, "get-master-addr-by-name")
}

// The master's machine is lost, and with it the sentinel that the client listens to.
func TestSentinelReplacesASilentMaster(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificate(t)
	g := testbed.StartSentinel(t, certificate)
	db := open(t, g.URL+"&"+impatient, certificate.RedisSettings()...)
	retryUntilDone(t, func() error { return db.Put(t.Context(), chunks(1)) })

	subscribed := -1
	testbed.Eventually(t, "the client listens to a sentinel", func() bool {
		subscribed = slices.IndexFunc(g.Sentinels, func(s *testbed.RedisServer) bool {
			return strings.Contains(s.Do("client", "list"), " sub=2 ")
		})
		return subscribed >= 0
	})

	g.Failover(func(master *testbed.RedisServer) {
		master.Freeze()
		g.Sentinels[subscribed].Freeze()
	})
	retryUntilDone(t, func() error { return db.Put(t.Context(), chunks(2)) })
	if keys := g.Masters[0].Size(); keys != 6 {
		t.Errorf("the new master has %d keys, want 6", keys)
	}
}

// The old master takes writes until the sentinels demote it, some seconds later.
func TestSentinelDemotesAMasterThatStillAnswers(t *testing.T) {
	t.Parallel()
	g := testbed.StartSentinel(t, nil)
	db := open(t, g.URL)
	old := g.Masters[0]
	promoted := g.Replicas[0]
	sentinel := g.Sentinels[0]
	testbed.Must(t, db.Put(t.Context(), chunks(1)))
	sentinel.Do("acl", "setuser", "default", "-subscribe")
	unsubscribed := open(t, "redis+sentinel://"+sentinel.Address()+"/main/3")
	testbed.Must(t, unsubscribed.Put(t.Context(), chunks(1)))

	for _, s := range g.Sentinels {
		s.Await("num-slaves 1 num-other-sentinels 2", "sentinel", "master", "main")
	}
	sentinel.Await("master-link-status ok", "sentinel", "replicas", "main")
	sentinel.Do("sentinel", "failover", "main")
	promoted.Await("role:master", "info", "replication")
	testbed.Eventually(t, "writes go to the new master", func() bool {
		return db.Put(t.Context(), chunks(2)) == nil && promoted.Size() == 6
	})

	before := old.Size()
	retryUntilDone(t, func() error { return db.Put(t.Context(), chunks(3)) })
	if strings.Contains(old.Do("info", "replication"), "role:master") && old.Size() != before {
		t.Error("the old master was written to")
	}

	// A client that missed the announcement learns of the failover from a refused write.
	old.Do("replicaof", "127.0.0.1", promoted.Port)
	retryUntilDone(t, func() error { return unsubscribed.Put(t.Context(), chunks(4)) })
	if keys := promoted.Size(); keys != 12 {
		t.Errorf("the new master has %d keys, want 12", keys)
	}
}
