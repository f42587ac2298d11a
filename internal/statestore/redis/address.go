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

type mode uint8

const (
	standalone mode = iota
	sentinel
	cluster
)

// Address says where Redis is, and how to log in. The zero Address is none.
//
// It holds text and not the client's options, because each package that can reach
// the client's types takes seconds longer to compile.
type Address struct {
	mode        mode
	url         string       // as the client reads it for the mode
	hosts       string       // each with its port, with commas
	master      string       // its name among the sentinels
	credentials *Credentials // nil for those of the URL alone
}

// Credentials are asked for at each connection, so they may change.
type Credentials struct {
	Login        func() (user, password string) // for the servers, and not the sentinels
	Certificates *secret.Certificates           // or nil
}

// urlParts are the TLS mark, the mode, the login, the hosts and the rest.
var urlParts = regexp.MustCompile(`(?i)^redis(s?)(?:[+-](sentinel|cluster))?://(.*@)?([^/?#]*)(.*)$`)

// ParseAddress reads a URL in one of the forms of docs/deploying.md. It gives no reason
// for a refusal, since the reason could quote the password.
func ParseAddress(text string) (Address, bool) {
	// An @ that is not followed by the host means that part of a password was taken for it.
	_, rest, _ := strings.Cut(text, "://")
	if strings.ContainsAny(rest[:strings.LastIndex(rest, "@")+1], "/?#") {
		return Address{}, false
	}
	if parts := urlParts.FindStringSubmatch(text); parts != nil {
		u, err := url.Parse("redis" + parts[1] + "://" + parts[3] + "host" + parts[5])
		if err != nil {
			return Address{}, false
		}
		query, err := url.ParseQuery(u.RawQuery)
		named := strings.ToLower(parts[2])
		hosts := append(strings.Split(parts[4], ","), query["addr"]...)
		switch {
		case named == "" && len(hosts) == 1 && !query.Has("master_name"): // one server, below
		case err != nil:
			return Address{}, false
		case named == "sentinel":
			return parseSentinel(u, hosts, query)
		case named == "" && query.Has("master_name"): // the client's own form
			return Address{mode: sentinel, master: query.Get("master_name")}.at(u, hosts, query)
		default:
			return Address{mode: cluster}.at(u, hosts, query)
		}
	}
	options, err := redis.ParseURL(text)
	if err != nil || strings.Contains(options.Addr, ",") && options.Network == "tcp" {
		return Address{}, false
	}
	return Address{url: text, hosts: options.Addr}, true
}

// parseSentinel turns a sentinel scheme's URL into the client's form, where the
// login is the sentinels', and the master's is in the query.
func parseSentinel(u *url.URL, hosts []string, query url.Values) (Address, bool) {
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	path := strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' })
	master := cmp.Or(take("master_name"), take("sentinelMasterId"))
	if master == "" && len(path) > 0 && (u.Fragment == "" || !isNumber(path[0])) {
		master = path[0]
		path = path[1:]
	} else if master == "" {
		master = u.Fragment
		u.Fragment = ""
	}
	query.Set("master_name", master)
	if password, _ := u.User.Password(); u.User != nil {
		query.Set("username", u.User.Username())
		query.Set("password", password)
	}
	u.Path, u.User = strings.Join(path, "/"), url.UserPassword(take("sentinel_username"), take("sentinel_password"))
	return Address{mode: sentinel, master: master}.at(u, hosts, query)
}

// at completes the Address of sentinels or a cluster.
func (a Address) at(u *url.URL, hosts []string, query url.Values) (Address, bool) {
	usualPort := "6379"
	if a.mode == sentinel {
		usualPort = "26379"
	}
	for i, host := range hosts {
		parsed, err := url.Parse("redis://" + strings.TrimSpace(host))
		if err != nil || parsed.Hostname() == "" {
			return Address{}, false
		}
		hosts[i] = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), usualPort))
	}
	// A replica may lack the latest checkpoint.
	for _, name := range []string{"read_only", "replica_only", "route_by_latency", "route_randomly"} {
		query.Del(name)
	}
	query["addr"] = hosts[1:]
	u.Host, u.RawQuery = hosts[0], query.Encode()
	a.url = u.String()
	a.hosts = strings.Join(hosts, ",")

	var valid bool
	if a.mode == sentinel {
		_, err := redis.ParseFailoverURL(a.url)
		valid = err == nil && a.master != ""
	} else {
		_, err := redis.ParseClusterURL(a.url)
		valid = err == nil && slices.Contains([]string{"", "/", "/0"}, u.Path)
	}
	// A fragment that is left over may be the end of a password.
	if !valid || u.Fragment != "" {
		return Address{}, false
	}
	return a, true
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

// HasTLS reports whether the URL asks for TLS.
func (a Address) HasTLS() bool { return strings.HasPrefix(strings.ToLower(a.url), "rediss:") }

// Login returns the one that the URL has for the servers.
func (a Address) Login() (user, password string) {
	switch a.mode {
	case sentinel:
		o, _ := redis.ParseFailoverURL(a.url)
		return o.Username, o.Password
	case cluster:
		o, _ := redis.ParseClusterURL(a.url)
		return o.Username, o.Password
	default:
		o, _ := redis.ParseURL(a.url)
		return o.Username, o.Password
	}
}

// With returns an Address that logs in with the credentials, and uses their certificates if it HasTLS.
func (a Address) With(credentials Credentials) Address {
	a.credentials = &credentials
	return a
}

// GoString keeps %#v from showing the URL.
func (a Address) GoString() string { return a.String() }

// String returns the hosts and ports, and the master's name. It has no secret.
func (a Address) String() string {
	if a.mode == sentinel {
		return a.hosts + "/" + a.master
	}
	return a.hosts
}
