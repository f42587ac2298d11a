package config

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/sessionizer/sessionizer/internal/registry"
)

// registry returns nil if there is none.
func (v *validator) registry(s *settings) *registry.Client {
	options := registry.Options{TLS: v.certificates("SCHEMA_REGISTRY", s.RegistryCAFile, s.RegistryCertFile, s.RegistryKeyFile)}
	var user *url.Userinfo
	for address := range strings.SplitSeq(s.RegistryURL, ",") {
		if address = strings.TrimSpace(address); address == "" {
			continue
		}
		if isHostPort(address) {
			address = "http://" + address
		}
		u, err := url.Parse(address)
		// Part of a password can pass for a host, a path or another URL, so neither the value nor the error is shown.
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Path, "@") || u.RawQuery+u.Fragment != "" {
			v.fail("%sSCHEMA_REGISTRY_URL must be http[s]://[user:password@]host[:port][/path], or several with commas, with any punctuation in the password percent-encoded", Prefix)
			return nil
		}
		if len(options.URLs) > 0 && u.User.String() != user.String() {
			v.fail("the addresses in %sSCHEMA_REGISTRY_URL are of one registry, so they must have the same user and password", Prefix)
			return nil
		}
		user, u.User = u.User, nil
		options.URLs = append(options.URLs, u.String())
	}
	if len(options.URLs) == 0 {
		return nil
	}
	password, _ := user.Password()
	options.User, options.Password = cmp.Or(s.RegistryUser, user.Username()), cmp.Or(s.RegistryPassword, password)
	client, err := registry.New(options)
	if err != nil {
		v.errors = append(v.errors, err)
		return nil
	}
	return client
}
