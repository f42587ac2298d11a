package rediskv

import (
	"strings"

	"github.com/redis/go-redis/v9"
)

// Address says where Redis is, and how to log in. The zero Address is none.
//
// It holds text and not the client's options, because each package that can reach
// the client's types takes seconds longer to compile.
type Address struct{ url, host string }

// ParseAddress reads a redis:// or rediss:// URL. It gives no reason for a refusal,
// since the reason could quote the password.
func ParseAddress(url string) (Address, bool) {
	options, err := redis.ParseURL(url)
	// An @ that is not followed by the host means that part of a password was taken for it.
	_, rest, _ := strings.Cut(url, "://")
	if err != nil || strings.ContainsAny(rest[:strings.LastIndex(rest, "@")+1], "/?#") {
		return Address{}, false
	}
	return Address{url: url, host: options.Addr}, true
}

// String returns the host and port alone.
func (a Address) String() string { return a.host }
