package config

import "github.com/sessionizer/sessionizer/internal/rediskv"

// redis returns the zero Address if there is none.
func (v *validator) redis(s *settings) rediskv.Address {
	url, certificates := s.RedisURL, v.certificates("REDIS", s.RedisCAFile, s.RedisCertFile, s.RedisKeyFile)
	if url == "" {
		return rediskv.Address{}
	}
	if isHostPort(url) {
		url = "redis://" + url
	}
	address, ok := rediskv.ParseAddress(url)
	switch {
	case !ok:
		// The value is not shown: it can hold the password.
		v.fail("%sREDIS_URL must be redis://[user:password@]host:port[/db], redis+sentinel://[user:password@]host:port,.../master[/db] "+
			"or redis+cluster://[user:password@]host:port,..., with rediss for TLS, and any punctuation in a password percent-encoded", Prefix)
	case certificates != nil && !address.HasTLS():
		v.fail("%[1]sREDIS_CA_FILE, %[1]sREDIS_CERT_FILE and %[1]sREDIS_KEY_FILE are for TLS, so %[1]sREDIS_URL must start with rediss", Prefix)
	}
	return address.WithCertificates(certificates)
}
