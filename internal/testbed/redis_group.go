package testbed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// RedisGroup is servers that replace a lost master. They have the users of docs/deploying.md.
// They are quick to give a master up only during Failover, so a slow machine causes no other.
type RedisGroup struct {
	URL               string
	Masters, Replicas []*RedisServer // a replica's master has the same index
	Sentinels         []*RedisServer // none in a cluster
}

// StartSentinel starts a master named main, its replica and three sentinels, or skips.
// The URL has database 3, and ends in a query.
func StartSentinel(t *testing.T, certificate *Certificate) *RedisGroup {
	t.Helper()
	master := StartRedis(t, certificate)
	replica := StartRedis(t, certificate, fmt.Sprint("replicaof 127.0.0.1 ", master.Port))
	master.AddUser()
	replica.AddUser()
	replica.Await("master_link_status:up", "info", "replication")
	g := &RedisGroup{Masters: []*RedisServer{master}, Replicas: []*RedisServer{replica}}
	for range 3 {
		sentinel := StartRedis(t, certificate, fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 2", master.Port), "sentinel failover-timeout main 2000")
		sentinel.runDocumented(sentinelACL)
		g.Sentinels = append(g.Sentinels, sentinel)
	}
	g.URL = redisURL("sentinel", g.Sentinels) + "/main/3?sentinel_username=watcher&sentinel_password=SECRET"
	return g
}

// StartCluster starts three masters with a replica each, or skips.
func StartCluster(t *testing.T, certificate *Certificate) *RedisGroup {
	t.Helper()
	var nodes []*RedisServer
	var buses []int
	var ids []string
	for i := range 6 {
		bus := freePort(t)
		// A short timeout makes news travel fast.
		node := StartRedis(t, certificate, "cluster-enabled yes", fmt.Sprint("cluster-port ", bus), "cluster-node-timeout 500",
			"cluster-replica-no-failover yes", "cluster-replica-validity-factor 0", "cluster-allow-replica-migration no")
		node.AddUser()
		node.runDocumented(clusterACL)
		node.Do("cluster", "set-config-epoch", i+1)
		if i < 3 {
			node.Do("cluster", "addslotsrange", i*16384/3, (i+1)*16384/3-1)
		}
		nodes = append(nodes, node)
		buses = append(buses, bus)
		ids = append(ids, node.Do("cluster", "myid"))
	}
	// A meeting is forgotten if it takes a second, so it is repeated.
	Eventually(t, "the nodes know each other", func() bool {
		strangers := 0
		for _, node := range nodes {
			known := node.Do("cluster", "nodes")
			for i, other := range nodes {
				if !strings.Contains(known, ids[i]) {
					node.Do("cluster", "meet", "127.0.0.1", other.Port, buses[i])
					strangers++
				}
			}
		}
		return strangers == 0
	})
	g := &RedisGroup{URL: redisURL("cluster", nodes[:3]), Masters: nodes[:3], Replicas: nodes[3:]}
	for i, replica := range g.Replicas {
		replica.Do("cluster", "replicate", ids[i])
	}
	for _, node := range nodes {
		Eventually(t, "a node knows the replicas", func() bool { return strings.Count(node.Do("cluster", "nodes"), "slave") == 3 })
	}
	g.settle()
	return g
}

func redisURL(mode string, servers []*RedisServer) string {
	scheme := "redis"
	hosts := []string{}
	for _, s := range servers {
		hosts = append(hosts, s.Address())
		if s.certificate != nil {
			scheme = "rediss"
		}
	}
	return scheme + "+" + mode + "://" + RedisLogin + strings.Join(hosts, ",")
}

// Failover loses the master with the most keys, by Kill or Freeze, and waits until the
// others have put its replica in its place. The two then change places in the lists.
func (g *RedisGroup) Failover(lose func(*RedisServer)) {
	master := slices.MaxFunc(g.Masters, func(a, b *RedisServer) int { return cmp.Compare(a.Size(), b.Size()) })
	i := slices.Index(g.Masters, master)
	replica := g.Replicas[i]
	replica.Await("master_link_status:up", "info", "replication")
	for _, sentinel := range running(g.Sentinels) {
		sentinel.Await("num-slaves 1 num-other-sentinels 2", "sentinel", "master", "main")
	}
	lose(master)
	g.Masters[i] = replica
	g.Replicas[i] = master
	if g.Sentinels == nil {
		replica.Do("config", "set", "cluster-replica-no-failover", "no")
		for _, node := range running(g.Masters, g.Replicas) {
			node.Do("config", "set", "cluster-node-timeout", 1000)
		}
		replica.Await("role:master", "info", "replication")
		g.settle()
		return
	}
	for _, sentinel := range running(g.Sentinels) {
		sentinel.Do("sentinel", "set", "main", "down-after-milliseconds", 1000)
	}
	for _, sentinel := range running(g.Sentinels) {
		sentinel.Await(fmt.Sprint(replica.Port), "sentinel", "get-master-addr-by-name", "main")
		sentinel.Do("sentinel", "set", "main", "down-after-milliseconds", 30000)
	}
}

// settle waits until each node of a cluster serves, and makes them patient.
func (g *RedisGroup) settle() {
	for _, node := range running(g.Masters, g.Replicas) {
		node.Await("cluster_state:ok", "cluster", "info")
		node.Do("config", "set", "cluster-node-timeout", 15000)
	}
	for _, node := range running(g.Masters, g.Replicas) {
		node.Await("cluster_state:ok", "cluster", "info")
	}
}

func running(lists ...[]*RedisServer) []*RedisServer {
	return slices.DeleteFunc(slices.Concat(lists...), func(s *RedisServer) bool { return !s.running() })
}
