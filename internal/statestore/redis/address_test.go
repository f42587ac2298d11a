package redis_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

func TestURLsAsPeopleTypeThem(t *testing.T) {
	for url, want := range map[string]string{
		"redis://":                             "localhost:6379",
		"REDISS://u:p,q@r@h/2?read_timeout=9s": "h:6379",
		"redis://[::1]:7":                      "[::1]:7",
		"unix://u:p@/run/redis.sock?db=1":      "/run/redis.sock",

		"redis+sentinel://a,b:1/main":                        "a:26379,b:1/main",
		"rediss+sentinel://u:p%2F@a:1, [::1],[::2]:2/main/2": "a:1,[::1]:26379,[::2]:2/main",
		"redis-sentinel://:p@a/2#main":                       "a:26379/main",
		"rediss-sentinel://a?sentinelMasterId=main":          "a:26379/main",
		"redis+sentinel://a/2?master_name=main":              "a:26379/main",
		"rediss://a:1/2?master_name=main&addr=b:2&addr=c:3":  "a:1,b:2,c:3/main",
		"redis://a,b?master_name=main":                       "a:26379,b:26379/main",

		"redis+cluster://a":                  "a:6379",
		"rediss-cluster://u:p,q@a:1,b:2/0":   "a:1,b:2",
		"redis://a:1?addr=b:2&max_retries=1": "a:1,b:2",
		"Rediss://a,b":                       "a:6379,b:6379",
	} {
		address, ok := redis.ParseAddress(url)
		wantTLS := strings.HasPrefix(strings.ToLower(url), "rediss")
		if !ok || address.String() != want || address.HasTLS() != wantTLS {
			t.Errorf("%s gave %s, %v, with TLS %v", url, address, ok, address.HasTLS())
		}
	}
}

func TestURLsThatAreRefused(t *testing.T) {
	for _, url := range []string{
		"", "h", "http://h", "redis://h/x", "redis://h?colour=red", "redis://u:1/2@h", "redis+ring://h",
		"redis+sentinel://a", "redis+sentinel:///main", "redis+sentinel://a/main/x",
		"redis+sentinel://a/main/1/2", "redis://a?master_name=",
		"redis+sentinel://a/main?sentinel_password=p#q",
		"redis+sentinel://a/main?sentinel_password=p;q",
		"redis+sentinel://a/main?sentinel_password=p&q",
		"redis+cluster://a/1", "redis+cluster://a,,b", "redis+cluster://a,b:x",
		"redis+cluster://a?master_name=main", "redis://a:1,redis://b:2",
	} {
		if address, ok := redis.ParseAddress(url); ok || address != (redis.Address{}) {
			t.Errorf("%s gave %s", url, address)
		}
	}
}

func TestTheLoginForTheServersIsNotTheSentinelsLogin(t *testing.T) {
	for _, url := range []string{
		"redis://ada:p%2F@a",
		"redis+cluster://ada:p%2F@a,b",
		"redis+sentinel://ada:p%2F@a/main?sentinel_username=watcher&sentinel_password=other",
		"redis://watcher:other@a?master_name=main&username=ada&password=p%2F",
	} {
		address, _ := redis.ParseAddress(url)
		if user, password := address.Login(); user != "ada" || password != "p/" {
			t.Errorf("%s logs in as %s with %s", url, user, password)
		}
	}
}
