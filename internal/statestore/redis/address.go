package redis

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sessionizer/sessionizer/internal/base/secret"
)

// mode is the way in which Redis is deployed.
type mode uint8

const (
	standalone mode = iota
	sentinel
	cluster
)

// Address says where Redis is, and how to log in. The zero Address stands for no Redis.
//
// An Address holds text and not the client's options, because each package that can reach the client's types takes
// seconds longer to compile.
type Address struct {
	mode        mode
	url         string       // in the form that the client parses for the mode
	hosts       string       // each as host:port, with commas between them
	master      string       // the master's name among the sentinels
	credentials *Credentials // nil if the URL alone has the login
}

// Credentials are asked for at each connection, so they may change.
type Credentials struct {
	Login        func() (user, password string) // for the servers, and not for the sentinels
	Certificates *secret.Certificates           // may be nil
}

// urlPattern splits a URL whose list of hosts net/url would refuse.
var urlPattern = regexp.MustCompile(`(?i)^(?P<scheme>rediss?)(?:[+-](?P<mode>sentinel|cluster))?://` +
	`(?P<login>.*@)?(?P<hosts>[^/?#]*)(?P<rest>.*)$`)

// ParseAddress reads a URL in one of the forms of docs/deploying.md. It gives no reason for a refusal, since the
// reason could quote the password.
func ParseAddress(text string) (Address, bool) {
	// If one of /?# comes before the last @, part of a password would be taken for the host.
	_, afterScheme, _ := strings.Cut(text, "://")
	login := afterScheme[:strings.LastIndex(afterScheme, "@")+1]
	if strings.ContainsAny(login, "/?#") {
		return Address{}, false
	}

	match := urlPattern.FindStringSubmatch(text)
	if match == nil {
		return parseStandalone(text) // it may name a Unix socket
	}
	part := func(name string) string { return match[urlPattern.SubexpIndex(name)] }
	parsed, err := url.Parse(part("scheme") + "://" + part("login") + "placeholder" + part("rest"))
	if err != nil {
		return Address{}, false
	}

	query, queryErr := url.ParseQuery(parsed.RawQuery)
	hosts := append(strings.Split(part("hosts"), ","), query["addr"]...)
	multi := multiHostURL{
		url:   parsed,
		hosts: hosts,
		query: query,
	}
	switch modeName := strings.ToLower(part("mode")); {
	case modeName == "" && len(hosts) == 1 && !query.Has("master_name"):
		return parseStandalone(text)
	case queryErr != nil:
		return Address{}, false
	case modeName == "sentinel":
		multi.toFailoverForm()
		return multi.address(sentinel)
	case modeName == "" && query.Has("master_name"): // the URL has the client's form already
		return multi.address(sentinel)
	}
	return multi.address(cluster)
}

func parseStandalone(text string) (Address, bool) {
	options, err := redis.ParseURL(text)
	if err != nil {
		return Address{}, false
	}
	if options.Network == "tcp" && strings.Contains(options.Addr, ",") {
		return Address{}, false
	}
	return Address{url: text, hosts: options.Addr}, true
}

// multiHostURL is the URL of sentinels or of a cluster. Its hosts and query stand in for those of url.
type multiHostURL struct {
	url   *url.URL
	hosts []string
	query url.Values
}

// toFailoverForm turns a URL with a sentinel scheme into the client's form, in which the URL's login is for the
// sentinels, and the master's name and login are in the query.
func (m *multiHostURL) toFailoverForm() {
	path := strings.FieldsFunc(m.url.Path, func(r rune) bool { return r == '/' })
	master := cmp.Or(m.takeParameter("master_name"), m.takeParameter("sentinelMasterId"))
	if master == "" {
		// In /2#main, the path has only the database's number, and the fragment has the master's name.
		isInPath := len(path) > 0 && (m.url.Fragment == "" || !isNumber(path[0]))
		if isInPath {
			master = path[0]
			path = path[1:]
		} else {
			master = m.url.Fragment
			m.url.Fragment = ""
		}
	}
	m.query.Set("master_name", master)
	m.url.Path = strings.Join(path, "/")

	if m.url.User != nil {
		password, _ := m.url.User.Password()
		m.query.Set("username", m.url.User.Username())
		m.query.Set("password", password)
	}
	m.url.User = url.UserPassword(m.takeParameter("sentinel_username"), m.takeParameter("sentinel_password"))
}

// takeParameter removes a parameter from the query, and returns its value.
func (m *multiHostURL) takeParameter(name string) string {
	value := m.query.Get(name)
	m.query.Del(name)
	return value
}

// address puts the URL together again for the client, and reports whether the client can use it.
func (m *multiHostURL) address(mode mode) (Address, bool) {
	hosts, ok := withPorts(m.hosts, mode)
	if !ok || m.url.Fragment != "" { // a fragment that is left over may be the end of a password
		return Address{}, false
	}

	// Reads must go to a master, since a Redis replica may lack the latest checkpoint.
	for _, name := range []string{"read_only", "replica_only", "route_by_latency", "route_randomly"} {
		m.query.Del(name)
	}
	m.query["addr"] = hosts[1:]
	m.url.Host = hosts[0]
	m.url.RawQuery = m.query.Encode()
	address := Address{
		mode:  mode,
		url:   m.url.String(),
		hosts: strings.Join(hosts, ","),
	}

	if mode == sentinel {
		address.master = m.query.Get("master_name")
		_, err := redis.ParseFailoverURL(address.url)
		ok = err == nil && address.master != ""
	} else {
		_, err := redis.ParseClusterURL(address.url)
		ok = err == nil && slices.Contains([]string{"", "/", "/0"}, m.url.Path) // a cluster has only database 0
	}
	if !ok {
		return Address{}, false
	}
	return address, true
}

// withPorts returns each host as host:port, with the mode's default port where a host has none.
func withPorts(hosts []string, mode mode) (addresses []string, ok bool) {
	defaultPort := "6379"
	if mode == sentinel {
		defaultPort = "26379"
	}

	for _, host := range hosts {
		parsed, err := url.Parse("redis://" + strings.TrimSpace(host))
		if err != nil || parsed.Hostname() == "" {
			return nil, false
		}
		addresses = append(addresses, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort)))
	}
	return addresses, true
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

// HasTLS reports whether the URL asks for TLS.
func (a Address) HasTLS() bool { return strings.HasPrefix(strings.ToLower(a.url), "rediss:") }

// Login returns the user and the password that the URL has for the servers. The Address must not be zero.
func (a Address) Login() (user, password string) {
	switch a.mode {
	case sentinel:
		options, _ := redis.ParseFailoverURL(a.url)
		return options.Username, options.Password
	case cluster:
		options, _ := redis.ParseClusterURL(a.url)
		return options.Username, options.Password
	default:
		options, _ := redis.ParseURL(a.url)
		return options.Username, options.Password
	}
}

// With returns an Address that logs in with the credentials, and uses their certificates if it has TLS.
func (a Address) With(credentials Credentials) Address {
	a.credentials = &credentials
	return a
}

// GoString keeps %#v from showing the URL.
func (a Address) GoString() string { return a.String() }

// String returns the hosts and ports, and the master's name. The text holds no secret.
func (a Address) String() string {
	if a.mode == sentinel {
		return a.hosts + "/" + a.master
	}
	return a.hosts
}
