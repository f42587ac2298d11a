package config_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestCertificatesForRedis(t *testing.T) {
	c := testbed.NewCertificate(t)
	both := testbed.File(t, "both.pem", testbed.Content(t, c.CertFile)+testbed.Content(t, c.KeyFile))
	for _, settings := range [][]string{c.RedisSettings(), {"REDIS_CERT_FILE=" + both}} {
		cfg := mustLoad(t, with(settings, "REDIS_URL=rediss+cluster://a,b")...)
		equal(t, "whether Redis has TLS", cfg.Redis.HasTLS(), true)
	}

	otherKey := "REDIS_KEY_FILE=" + testbed.NewCertificate(t).KeyFile
	for says, settings := range map[string][]string{
		"must start with rediss":    {"REDIS_URL=redis://h", "REDIS_CA_FILE=" + c.CAFile},
		"holds no certificate":      {"REDIS_URL=rediss://h", "REDIS_CA_FILE=" + c.KeyFile},
		"a certificate and its key": {"REDIS_URL=rediss://h", "REDIS_CERT_FILE=" + c.CertFile, otherKey},
	} {
		testbed.Mentions(t, mistakes(t, settings...), says)
	}
}
