package config

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// redisSettings say where the state is kept.
type redisSettings struct {
	URL          credential `envconfig:"SESSIONIZER_REDIS_URL" desc:"The address of Redis: 'redis://[user:password@]host:port[/db]', 'redis+sentinel://hosts/master[/db]' or 'redis+cluster://hosts'. Write 'rediss' for TLS, and percent-encode the punctuation in a password. The service requires this setting." see:"[Redis URLs](deploying.md#urls)"`
	URLFile      string     `envconfig:"SESSIONIZER_REDIS_URL_FILE" desc:"A file that holds the Redis URL."`
	Password     credential `envconfig:"SESSIONIZER_REDIS_PASSWORD" unset:"the password in the URL" desc:"The Redis password, with no percent-encoding. The user stays in the URL."`
	PasswordFile string     `envconfig:"SESSIONIZER_REDIS_PASSWORD_FILE" desc:"A file that holds the Redis password."`
	CAFile       string     `envconfig:"SESSIONIZER_REDIS_CA_FILE" unset:"the system's authorities" desc:"A PEM file with the certificate authorities to trust for Redis." see:"[Redis over TLS](deploying.md#redis-over-tls)"`
	CertFile     string     `envconfig:"SESSIONIZER_REDIS_CERT_FILE" desc:"A PEM file with the client certificate for Redis."`
	KeyFile      string     `envconfig:"SESSIONIZER_REDIS_KEY_FILE" unset:"the certificate's file" desc:"A PEM file with the private key of the client certificate for Redis."`
}

func (s *redisSettings) apply(cfg *Config, report *Report) {
	url := report.secret("REDIS_URL", s.URL, s.URLFile, checkRedisURL)
	password := report.secret("REDIS_PASSWORD", s.Password, s.PasswordFile, nil)
	certificates := report.certificates("REDIS", s.CAFile, s.CertFile, s.KeyFile)

	address, ok := parseRedisURL(url())
	if !ok {
		return // the URL is unset, or its mistake has been reported
	}
	if certificates != nil && !address.HasTLS() {
		report.Failf("SESSIONIZER_REDIS_CA_FILE, SESSIONIZER_REDIS_CERT_FILE and SESSIONIZER_REDIS_KEY_FILE " +
			"are for TLS, so SESSIONIZER_REDIS_URL must start with rediss")
	}

	currentLogin := func() (string, string) {
		current, _ := parseRedisURL(url()) // url gives only text that checkRedisURL has passed
		user, passwordInURL := current.Login()
		return user, cmp.Or(password(), passwordInURL)
	}
	cfg.Redis = address.With(redis.Credentials{Login: currentLogin, Certificates: certificates})
}

// parseRedisURL also takes a bare host:port.
func parseRedisURL(url string) (redis.Address, bool) {
	if isHostPort(url) {
		url = "redis://" + url
	}
	return redis.ParseAddress(url)
}

// checkRedisURL does not show the URL, which can hold the password.
func checkRedisURL(url string) error {
	if _, ok := parseRedisURL(url); ok {
		return nil
	}
	return Errorf("SESSIONIZER_REDIS_URL must be redis://[user:password@]host:port[/db], " +
		"redis+sentinel://[user:password@]host:port,.../master[/db] " +
		"or redis+cluster://[user:password@]host:port,..., with rediss for TLS, " +
		"and any punctuation in a password percent-encoded")
}
