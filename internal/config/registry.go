package config

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/sessionizer/sessionizer/internal/kafka/registry"
)

// registry returns nil if there is none.
func (v *validator) registry(s *settings) *registry.Client {
	addresses := v.secret("SCHEMA_REGISTRY_URL", s.RegistryURL, s.RegistryURLFile, func(text string) error {
		_, _, err := parseRegistry(text)
		return err
	})
	user := v.secret("SCHEMA_REGISTRY_USER", s.RegistryUser, s.RegistryUserFile, nil)
	password := v.secret("SCHEMA_REGISTRY_PASSWORD", s.RegistryPassword, s.RegistryPasswordFile, nil)
	options := registry.Options{Certificates: v.certificates("SCHEMA_REGISTRY", s.RegistryCAFile, s.RegistryCertFile, s.RegistryKeyFile)}
	options.URLs, _, _ = parseRegistry(addresses())
	if len(options.URLs) == 0 {
		return nil
	}
	options.Login = func() (string, string) {
		_, inURL, _ := parseRegistry(addresses()) // it has been checked
		passwordInURL, _ := inURL.Password()
		return cmp.Or(user(), inURL.Username()), cmp.Or(password(), passwordInURL)
	}
	client, err := registry.New(options)
	if err != nil {
		v.errors = append(v.errors, err)
		return nil
	}
	return client
}

// parseRegistry returns the URLs without their login, which may be nil.
func parseRegistry(addresses string) (urls []string, login *url.Userinfo, err error) {
	for address := range strings.SplitSeq(addresses, ",") {
		address = strings.TrimSpace(address)
		if address == "" {
			continue
		}
		if isHostPort(address) {
			address = "http://" + address
		}
		u, err := url.Parse(address)
		// Part of a password can pass for a host, a path or another URL, so neither the value nor the error is shown.
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Path, "@") || u.RawQuery+u.Fragment != "" {
			return nil, nil, Errorf("%sSCHEMA_REGISTRY_URL must be http[s]://[user:password@]host[:port][/path], or several with commas, with any punctuation in the password percent-encoded", Prefix)
		}
		if len(urls) > 0 && u.User.String() != login.String() {
			return nil, nil, Errorf("the addresses in %sSCHEMA_REGISTRY_URL are of one registry, so they must have the same user and password", Prefix)
		}
		login = u.User
		u.User = nil
		urls = append(urls, u.String())
	}
	return urls, login, nil
}
