package testbed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// RedisGroup is a set of servers that replace a lost master, by Sentinel or as a cluster. The servers have
// the users of docs/deploying.md. Their failure detection is quick only during Failover, so a slow machine
// causes no other failover.
type RedisGroup struct {
	URL       string
	Masters   []*RedisServer
	Replicas  []*RedisServer // Replicas[i] follows Masters[i].
	Sentinels []*RedisServer // A cluster has none.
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
		sentinel := StartRedis(t, certificate,
			fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 2", master.Port),
			"sentinel failover-timeout main 2000",
		)
		sentinel.runDocumented(sentinelACL)
		g.Sentinels = append(g.Sentinels, sentinel)
	}
	g.URL = redisURL("sentinel", g.Sentinels) + "/main/3?sentinel_username=watcher&sentinel_password=SECRET"
	return g
}

// StartCluster starts three masters with a replica each, or skips.
func StartCluster(t *testing.T, certificate *Certificate) *RedisGroup {
	t.Helper()
	const masters, slots = 3, 16384
	var nodes []*RedisServer
	var busPorts []int
	for i := range 2 * masters {
		busPort := freePort(t)
		node := StartRedis(t, certificate,
			"cluster-enabled yes",
			fmt.Sprint("cluster-port ", busPort),
			"cluster-node-timeout 500", // A short timeout makes the nodes gossip often.
			"cluster-replica-no-failover yes",
			"cluster-replica-validity-factor 0",
			"cluster-allow-replica-migration no",
		)
		node.AddUser()
		node.runDocumented(clusterACL)
		node.Do("cluster", "set-config-epoch", i+1)
		if i < masters {
			node.Do("cluster", "addslotsrange", i*slots/masters, (i+1)*slots/masters-1)
		}
		nodes = append(nodes, node)
		busPorts = append(busPorts, busPort)
	}
	ids := introduce(t, nodes, busPorts)

	g := &RedisGroup{
		URL:      redisURL("cluster", nodes[:masters]),
		Masters:  nodes[:masters],
		Replicas: nodes[masters:],
	}
	for i, replica := range g.Replicas {
		replica.Do("cluster", "replicate", ids[i])
	}
	for _, node := range nodes {
		Eventually(t, "a node knows the replicas", func() bool {
			return strings.Count(node.Do("cluster", "nodes"), "slave") == masters
		})
	}
	g.settle()
	return g
}

// introduce makes the nodes of a cluster meet, and returns their ids. A node forgets a handshake that
// takes a second, so the meetings are repeated until every node knows every other.
func introduce(t *testing.T, nodes []*RedisServer, busPorts []int) (ids []string) {
	t.Helper()
	for _, node := range nodes {
		ids = append(ids, node.Do("cluster", "myid"))
	}

	Eventually(t, "the nodes know each other", func() bool {
		allKnown := true
		for _, node := range nodes {
			known := node.Do("cluster", "nodes")
			for i, other := range nodes {
				if !strings.Contains(known, ids[i]) {
					node.Do("cluster", "meet", "127.0.0.1", other.Port, busPorts[i])
					allKnown = false
				}
			}
		}
		return allKnown
	})
	return ids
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

// Failover takes out the master with the most keys, by Kill or Freeze, and waits until its replica has
// been promoted. The two servers then change places in Masters and Replicas.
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
		g.promoteInCluster(replica)
	} else {
		g.promoteBySentinels(replica)
	}
}

func (g *RedisGroup) promoteInCluster(replica *RedisServer) {
	replica.Do("config", "set", "cluster-replica-no-failover", "no")
	for _, node := range running(g.Masters, g.Replicas) {
		node.Do("config", "set", "cluster-node-timeout", 1000)
	}
	replica.Await("role:master", "info", "replication")
	g.settle()
}

func (g *RedisGroup) promoteBySentinels(replica *RedisServer) {
	for _, sentinel := range running(g.Sentinels) {
		sentinel.Do("sentinel", "set", "main", "down-after-milliseconds", 1000)
	}
	for _, sentinel := range running(g.Sentinels) {
		sentinel.Await(fmt.Sprint(replica.Port), "sentinel", "get-master-addr-by-name", "main")
		sentinel.Do("sentinel", "set", "main", "down-after-milliseconds", 30000)
	}
}

// settle waits until each node of a cluster serves, and makes failure detection slow again.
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
