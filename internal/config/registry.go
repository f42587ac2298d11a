package config

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/secret"
)

// registrySettings say how the schema registry is reached.
type registrySettings struct {
	URL          credential `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_URL" desc:"The address of the schema registry, as 'http[s]://[user:password@]host[:port][/path]'. Several addresses, with commas between them, are tried in turn."`
	URLFile      string     `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_URL_FILE" desc:"A file that holds the registry's URL."`
	User         credential `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_USER" unset:"the user in the URL" desc:"The user or the API key, for basic authentication at the registry."`
	UserFile     string     `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_USER_FILE" desc:"A file that holds the registry's user."`
	Password     credential `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_PASSWORD" unset:"the password in the URL" desc:"The password or the API secret, for basic authentication at the registry."`
	PasswordFile string     `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_PASSWORD_FILE" desc:"A file that holds the registry's password."`
	CAFile       string     `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_CA_FILE" unset:"the system's authorities" desc:"A PEM file with the certificate authorities to trust for the registry."`
	CertFile     string     `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_CERT_FILE" desc:"A PEM file with the client certificate for the registry."`
	KeyFile      string     `envconfig:"SESSIONIZER_SCHEMA_REGISTRY_KEY_FILE" unset:"the certificate's file" desc:"A PEM file with the private key of the client certificate for the registry."`
}

// SchemaRegistry says where the schema registry is. It has no URLs if there is no registry.
type SchemaRegistry struct {
	URLs []string // without their login
	// Login returns the user and the password as they are now. Both are empty if there is no login.
	Login        func() (user, password string)
	Certificates *secret.Certificates // may be nil
}

func (s *registrySettings) apply(cfg *Config, report *Report) {
	addresses := report.secret("SCHEMA_REGISTRY_URL", s.URL, s.URLFile, func(text string) error {
		_, _, err := parseRegistryURLs(text)
		return err
	})
	user := report.secret("SCHEMA_REGISTRY_USER", s.User, s.UserFile, nil)
	password := report.secret("SCHEMA_REGISTRY_PASSWORD", s.Password, s.PasswordFile, nil)

	// addresses gives only text that has been parsed before, so parsing cannot fail.
	urls, _, _ := parseRegistryURLs(addresses())
	currentLogin := func() (string, string) {
		_, inURL, _ := parseRegistryURLs(addresses())
		passwordInURL, _ := inURL.Password()
		return cmp.Or(user(), inURL.Username()), cmp.Or(password(), passwordInURL)
	}
	cfg.SchemaRegistry = SchemaRegistry{
		URLs:         urls,
		Login:        currentLogin,
		Certificates: report.certificates("SCHEMA_REGISTRY", s.CAFile, s.CertFile, s.KeyFile),
	}
}

// parseRegistryURLs returns the URLs without their login, and that login, which may be nil. Part of a password can
// pass for a host, a path or another URL, so the error shows neither the text nor the parser's reason.
func parseRegistryURLs(addresses string) (urls []string, login *url.Userinfo, err error) {
	for address := range strings.SplitSeq(addresses, ",") {
		address = strings.TrimSpace(address)
		if address == "" {
			continue
		}
		if isHostPort(address) {
			address = "http://" + address
		}

		parsed, ok := parseHTTPURL(address)
		if !ok || strings.Contains(parsed.Path, "@") || parsed.RawQuery != "" || parsed.Fragment != "" {
			return nil, nil, Errorf("SESSIONIZER_SCHEMA_REGISTRY_URL must be " +
				"http[s]://[user:password@]host[:port][/path], or several with commas, " +
				"with any punctuation in the password percent-encoded")
		}
		if len(urls) > 0 && parsed.User.String() != login.String() {
			return nil, nil, Errorf("the addresses in SESSIONIZER_SCHEMA_REGISTRY_URL are of one registry, " +
				"so they must have the same user and password")
		}

		login = parsed.User
		parsed.User = nil
		urls = append(urls, parsed.String())
	}
	return urls, login, nil
}

// parseHTTPURL reports whether text is an http or https URL with a host.
func parseHTTPURL(text string) (*url.URL, bool) {
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	return parsed, isHTTP && parsed.Host != ""
}
