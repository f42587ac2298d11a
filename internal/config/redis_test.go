package config_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestCertificatesForRedis(t *testing.T) {
	c := testbed.NewCertificate(t)
	var both []byte
	for _, path := range []string{c.CertFile, c.KeyFile} {
		pem, err := os.ReadFile(path)
		testbed.Must(t, err)
		both = append(both, pem...)
	}
	for _, settings := range [][]string{c.RedisSettings(), {"REDIS_CERT_FILE=" + testbed.File(t, "both.pem", string(both))}} {
		if cfg, warnings, err := load(append(settings, "REDIS_URL=rediss+cluster://a,b")...); err != nil || len(warnings) > 0 || !cfg.Redis.HasTLS() {
			t.Errorf("%v gave %v, %v", settings, warnings, err)
		}
	}
	for says, settings := range map[string][]string{
		"must start with rediss":    {"REDIS_URL=redis://h", "REDIS_CA_FILE=" + c.CAFile},
		"holds no certificate":      {"REDIS_URL=rediss://h", "REDIS_CA_FILE=" + c.KeyFile},
		"a certificate and its key": {"REDIS_URL=rediss://h", "REDIS_CERT_FILE=" + c.CertFile, "REDIS_KEY_FILE=" + testbed.NewCertificate(t).KeyFile},
	} {
		_, _, err := load(settings...)
		testbed.Mentions(t, fmt.Sprint(err), says)
	}
	cfg, _, err := load(c.RedisSettings()...)
	testbed.Must(t, err)
	testbed.Mentions(t, fmt.Sprint(cfg.ForService()), "REDIS_URL is required")
}
