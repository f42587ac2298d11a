package config

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// redis returns the zero Address if there is none.
func (v *validator) redis(s *settings) redis.Address {
	url := v.secret("REDIS_URL", s.RedisURL, s.RedisURLFile, func(text string) error {
		_, err := parseRedis(text)
		return err
	})
	password := v.secret("REDIS_PASSWORD", s.RedisPassword, s.RedisPasswordFile, nil)
	certificates := v.certificates("REDIS", s.RedisCAFile, s.RedisCertFile, s.RedisKeyFile)
	address, err := parseRedis(url())
	if err != nil { // it is unset, or has been reported
		return redis.Address{}
	}
	if certificates != nil && !address.HasTLS() {
		v.fail("%[1]sREDIS_CA_FILE, %[1]sREDIS_CERT_FILE and %[1]sREDIS_KEY_FILE are for TLS, so %[1]sREDIS_URL must start with rediss", Prefix)
	}
	return address.With(redis.Credentials{Certificates: certificates, Login: func() (string, string) {
		now, _ := parseRedis(url()) // it has been checked
		user, inURL := now.Login()
		return user, cmp.Or(password(), inURL)
	}})
}

func parseRedis(url string) (redis.Address, error) {
	if isHostPort(url) {
		url = "redis://" + url
	}
	address, ok := redis.ParseAddress(url)
	if !ok {
		// The value is not shown: it can hold the password.
		return address, Errorf("%sREDIS_URL must be redis://[user:password@]host:port[/db], redis+sentinel://[user:password@]host:port,.../master[/db] "+
			"or redis+cluster://[user:password@]host:port,..., with rediss for TLS, and any punctuation in a password percent-encoded", Prefix)
	}
	return address, nil
}
