package redis_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheEmbeddedRedis(t *testing.T) {
	db := open(t, miniredis.RunT(t).Addr())
	exercise(t, db)
	testbed.SameLines(t, db.Risks(t.Context()), nil)
}

func TestALoginThatTheServerEchoesIsNotShown(t *testing.T) {
	noCommands, err := server.NewServer("127.0.0.1:0")
	testbed.Must(t, err)
	t.Cleanup(noCommands.Close)
	fails(t, probe(t, "redis://:hunter2@"+noCommands.Addr().String()), fatal, "unknown command")
}

func TestAUnixSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "redis") //nolint:usetesting // a socket's path must be short
	testbed.Must(t, err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "socket")
	testbed.StartRedis(t, nil, "unixsocket "+socket)
	exercise(t, open(t, "unix://"+socket+"?db=1"))
}

func TestTheDocumentedUserHasWhatItNeedsAndNoMore(t *testing.T) {
	s := testbed.StartRedis(t, nil)
	s.AddUser()
	url := "redis://" + testbed.RedisLogin + s.Address() + "/2"
	exercise(t, open(t, url))
	fails(t, probe(t, "redis://sessionizer:hunter2@"+s.Address()), fatal, "WRONGPASS", "user and password")
	fails(t, open(t, url).Probe(t.Context(), "other:"), fatal, "NOPERM", "key", "ACL SETUSER")
	for _, command := range []string{"set", "mget", "unlink", "zadd", "zrange", "zrem", "select"} {
		s.Do("acl", "setuser", "sessionizer", "-"+command)
		fails(t, probe(t, url), fatal, "'"+command+"'")
		s.AddUser()
	}
	s.Do("acl", "setuser", "sessionizer", "-set", "-zrem")
	fails(t, probe(t, url), fatal, "'set'", "'zrem'")

	s.AddUser()
	s.Do("acl", "setuser", "sessionizer", "-exists", "-scan", "-info")
	s.Do("config", "set", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
	db := open(t, url)
	testbed.Must(t, db.Probe(t.Context(), prefix))
	testbed.SameLines(t, db.Risks(t.Context()), nil)
	_, err := db.Count(t.Context(), []string{prefix + "x"})
	fails(t, err, retried, "'exists'")
	_, err = db.Keys(t.Context(), prefix)
	fails(t, err, fatal, "'scan'")
}

func TestOnlyAPolicyThatCanDropKeysIsARisk(t *testing.T) {
	s := testbed.StartRedis(t, nil)
	s.AddUser()
	db := open(t, "redis://"+testbed.RedisLogin+s.Address())
	for _, c := range []struct {
		limit, policy string
		risks         int
	}{
		{"1gb", "noeviction", 0},
		{"1gb", "volatile-lru", 0},
		{"0", "allkeys-lru", 0},
		{"1gb", "allkeys-lru", 1},
		{"1gb", "allkeys-random", 1},
	} {
		s.Do("config", "set", "maxmemory", c.limit, "maxmemory-policy", c.policy)
		if risks := db.Risks(t.Context()); len(risks) != c.risks {
			t.Errorf("%v gave %q", c, risks)
		} else if c.risks > 0 {
			testbed.Mentions(t, risks[0], s.Address(), c.policy, "noeviction")
		}
	}
}

func TestTLSWorksAndItsMistakesAreNamed(t *testing.T) {
	certificate := testbed.NewCertificate(t)
	s := testbed.StartRedis(t, certificate)
	plain := testbed.StartRedis(t, nil)
	url := "rediss://" + s.Address()
	trust := "REDIS_CA_FILE=" + certificate.CAFile
	exercise(t, open(t, url, certificate.RedisSettings()...))
	fails(t, probe(t, url, trust), retried, "REDIS_CERT_FILE")
	fails(t, probe(t, url, append(testbed.NewCertificate(t).RedisSettings(), trust)...), retried, "REDIS_CERT_FILE")

	s.Do("config", "set", "tls-auth-clients", "no")
	exercise(t, open(t, url, trust))
	testbed.Must(t, probe(t, url+"?skip_verify=true"))
	fails(t, probe(t, url), fatal, "REDIS_CA_FILE")
	fails(t, probe(t, strings.Replace(url, "localhost", "127.0.0.1", 1), trust), fatal, "a host of the URL")
	fails(t, probe(t, "redis://:hunter2@"+s.Address()), retried, "use rediss://"+s.Address())
	fails(t, probe(t, "rediss://:hunter2@"+plain.Address()+"?dial_timeout=500ms"),
		retried, "use redis://"+plain.Address())
}

func TestAPlainServerTakenForSomethingElse(t *testing.T) {
	s := testbed.StartRedis(t, nil)
	fails(t, probe(t, "redis+cluster://"+s.Address()), fatal, "use redis://"+s.Address())
	fails(t, probe(t, "redis+sentinel://"+s.Address()+"/main"), fatal, "use redis://"+s.Address())
	replica := testbed.StartRedis(t, nil, fmt.Sprint("replicaof 127.0.0.1 ", s.Port))
	replica.Await("master_link_status:up", "info", "replication")
	fails(t, probe(t, replica.Address()), retried, "this is a replica", "redis+sentinel://")
}

func TestAFullRedisIsWaitedFor(t *testing.T) {
	s := testbed.StartRedis(t, nil)
	db := open(t, s.Address())
	testbed.Must(t, db.Put(t.Context(), chunks(1)))
	s.Do("config", "set", "maxmemory", 1)
	fails(t, db.Probe(t.Context(), prefix), retried, "raise its maxmemory")
	fails(t, db.Put(t.Context(), chunks(1)), retried, "raise its maxmemory")

	// A reset can still free memory.
	keys, err := db.Keys(t.Context(), prefix)
	testbed.Must(t, err)
	testbed.Must(t, db.Remove(t.Context(), keys))
	if left := s.Size(); left > 0 {
		t.Errorf("%d keys are left", left)
	}
	s.Do("config", "set", "maxmemory", 0)
	exercise(t, db)
}

func TestALoadingRedisIsWaitedFor(t *testing.T) {
	// The server takes over a minute to load, and answers meanwhile.
	s := testbed.StartRedis(t, nil,
		"key-load-delay 10000", "loading-process-events-interval-bytes 1024", "rdbcompression no")
	db := open(t, s.Address())
	entries := chunks(3000)
	for i := range entries {
		entries[i].Value = make([]byte, 1024)
	}
	testbed.Must(t, db.Put(t.Context(), entries))
	s.Do("save")

	s.Kill()
	fails(t, db.Put(t.Context(), entries[:1]), retried)
	s.Start()
	fails(t, probe(t, s.Address()), retried, "LOADING")

	s.Do("config", "set", "key-load-delay", 0)
	var n int
	retryUntilDone(t, func() (err error) {
		n, err = db.Count(t.Context(), []string{entries[0].Key})
		return err
	})
	if n != 1 {
		t.Error("the key is gone")
	}
}
