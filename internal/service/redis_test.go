package service_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// onRedis runs clicks through three runs of the service, with a mishap in the middle
// of the second, and compares the output with replay's. It returns the second.
func onRedis(t *testing.T, url string, certificate *testbed.Certificate, mishap func()) *replica {
	b := testbed.Embedded(t)
	b.Group = "sessionizer"
	b.RedisURL = url // the group that the documented user may use
	b.CreateTopic(b.Input, 6, nil)
	records := clicks(3000)
	settings := with(clickJob, certificate.RedisSettings()...)
	b.Produce(records[:1000]...)
	start(b, untilEnd, settings...).finish()

	second := start(b, forever, settings...)
	b.Produce(records[1000:1500]...)
	second.awaitMetric(applied, 500)
	if log := second.log.String(); strings.Contains(log, "refilled") {
		t.Errorf("the restore was not from Redis:\n%s", log)
	}
	mishap()
	b.Produce(records[1500:2000]...)
	second.awaitMetric(applied, 1000)
	second.stop()

	b.Produce(records[2000:]...)
	start(b, flush, settings...).finish()
	testbed.SameLines(t, b.Values(b.Output), replayed(t, records))
	if log := second.log.String(); strings.Contains(log, "PASSWORD") || strings.Contains(log, "SECRET") {
		t.Errorf("a password is in:\n%s", log)
	}
	return second
}

func TestOneRedisThatRestartsEmpty(t *testing.T) {
	t.Parallel()
	certificate := testbed.NewCertificate(t)
	s := testbed.StartRedis(t, certificate, "maxmemory 1gb", "maxmemory-policy allkeys-lru")
	s.AddUser()
	s.Do("config", "rewrite") // so that the user outlives the restart
	second := onRedis(t, "rediss://"+testbed.RedisLogin+s.Address()+"/1", certificate, func() {
		s.Kill()
		s.Start()
	})
	testbed.Mentions(t, second.log.String(), "maxmemory-policy allkeys-lru")
}

func TestAFailoverOfRedis(t *testing.T) {
	t.Parallel()
	for name, startGroup := range map[string]func(*testing.T, *testbed.Certificate) *testbed.RedisGroup{
		"sentinel": testbed.StartSentinel, "cluster": testbed.StartCluster,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			certificate := testbed.NewCertificate(t)
			g := startGroup(t, certificate)
			onRedis(t, g.URL, certificate, func() { g.Failover((*testbed.RedisServer).Kill) })
		})
	}
}
