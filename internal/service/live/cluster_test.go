package live

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestOnACluster(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, nil)
	s := newSite(t, cluster.URL, "sessionizer").with(func(g *Group) { g.Prefix = "live:" })
	err := Probe(t.Context(), s.db, s.group.Name, s.group.Prefix)
	if err == nil {
		t.Fatal("the probe passes without the permissions")
	}
	testbed.Mentions(t, err.Error(), "SESSIONIZER_LIVE_PREFIX", "'evalsha'", "ACL SETUSER")
	for i := range cluster.Masters {
		cluster.Masters[i].AllowLiveKeys()
		cluster.Replicas[i].AllowLiveKeys()
	}
	testbed.Must(t, Probe(t.Context(), s.db, s.group.Name, s.group.Prefix))
	if Probe(t.Context(), s.db, s.group.Name, "another:") == nil {
		t.Error("the probe passes for a prefix that the user may not write")
	}

	// The former owner has written in none of the shards of its last batch.
	keys, listed := visitors(60)
	heldUp := s.start(1, 0).commit().feed(0, 0, "closed", "{tagged}", "v1", "v1").freeze()
	r := s.start(1, 0).feed(0, 20, keys...).settle()
	heldUp.Write(t.Context())
	s.expect(listed...)

	// One node loses all that it holds, and no event comes.
	cluster.Masters[1].Do("flushall")
	r.audit().settle()
	s.expect(listed...)

	// Only the books are lost, and a key closes before the next owner writes.
	s.loseBooks()
	r = s.start(1, 0).feed(0, 20, keys[1:]...).settle()
	s.expect(listed[1:]...)

	// The promoted node may lack the last writes, and does not know the scripts.
	cluster.Failover((*testbed.RedisServer).Kill)
	r.feed(0, 40, "a{b}c").commit().audit().settle()
	s.expect("a{b}c:1")
	holdings, err := Find(t.Context(), s.group, false)
	testbed.Must(t, err)
	testbed.Must(t, holdings.Remove(t.Context()))
	testbed.SameLines(t, s.keys("sessionizer:"), nil)
	s.expect()
}
