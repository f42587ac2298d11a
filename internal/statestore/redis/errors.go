package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/sessionizer/sessionizer/internal/base/retry"
)

// failed readies the client for another try, and adds to an error what to do about it.
func (d *db) failed(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if client, ok := d.client.(*redis.ClusterClient); ok {
		client.ReloadState(ctx) // after a timeout it would keep its map for a minute
	}
	advice, _ := d.address.diagnose(err)
	// Redis echoes the arguments of a command that it lacks, which may be a login.
	if text, _, echoes := strings.Cut(err.Error(), ", with args beginning with"); echoes {
		err = errors.New(text)
	}
	if advice == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// refused is failed for a caller that should not wait for a mistake to be mended.
func (d *db) refused(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	explained := fmt.Errorf("using Redis at %s: %w", d.address, d.failed(ctx, err))
	if _, lasting := d.address.diagnose(err); lasting {
		return retry.Fatal(explained)
	}
	if guess := d.address.guess(err); guess != "" {
		return fmt.Errorf("%w; %s", explained, guess)
	}
	return explained
}

// diagnose says what to do about an error, if it can, and whether waiting is in vain.
func (a Address) diagnose(err error) (advice string, lasting bool) {
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	_, moved := redis.IsMovedError(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	bySentinels := says("all sentinels")
	secure := a.HasTLS()
	switch {
	case redis.IsAuthError(err) && bySentinels:
		return "the sentinels have a login of their own, as in " + a.as(sentinel, secure) + "?sentinel_username=USER&sentinel_password=PASSWORD", true
	case redis.IsAuthError(err):
		return "check the user and password in SESSIONIZER_REDIS_URL, or SESSIONIZER_REDIS_PASSWORD", true
	case redis.IsPermissionError(err):
		return "grant that with ACL SETUSER, as docs/deploying.md shows", true
	case untrusted:
		return "the certificate must be for a host of the URL, from an authority in SESSIONIZER_REDIS_CA_FILE", true
	case redis.IsOOMError(err):
		return "Redis is full, and nothing commits until it has room: raise its maxmemory, or delete what else it holds", false

	case a.mode == standalone && (moved || says("SELECT is not allowed in cluster mode")):
		return "this is a node of a cluster, so use " + a.as(cluster, secure), true
	case says("cluster support disabled"), says("unknown command") && bySentinels:
		return "this is a plain server, so use " + a.as(standalone, secure), true
	case says("unknown command") && a.mode != sentinel:
		return "if this is a sentinel, use " + a.as(sentinel, secure), true
	case bySentinels && errors.Is(err, redis.Nil):
		return "the sentinels know no master named " + a.master + "; SENTINEL MASTERS lists theirs", false
	case a.mode == standalone && redis.IsReadOnlyError(err): // a name may be about to move to the new master
		return "this is a replica, so use its master's address, or redis+sentinel://SENTINELS/MASTER to follow failovers", false
	}
	return "", false
}

// guess says how TLS may be at fault. A server that restarts gives the same errors, so it is not for one that has worked.
func (a Address) guess(err error) string {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	switch {
	case strings.Contains(err.Error(), "remote error: tls"), hungUp && a.HasTLS() && !errors.Is(err, errHandshake):
		return "if Redis wants a client certificate, give one that it trusts in SESSIONIZER_REDIS_CERT_FILE and SESSIONIZER_REDIS_KEY_FILE"
	case errors.Is(err, errHandshake):
		return "if this port has no TLS, use " + a.as(a.mode, false)
	case hungUp && !strings.HasPrefix(a.url, "unix:"):
		return "if this port wants TLS, use " + a.as(a.mode, true)
	}
	return ""
}

// as returns the URL of the same hosts in another mode, with no login.
func (a Address) as(m mode, secure bool) string {
	scheme := "redis"
	if secure {
		scheme = "rediss"
	}
	switch m {
	case sentinel:
		return scheme + "+sentinel://" + a.hosts + "/" + cmp.Or(a.master, "MASTER")
	case cluster:
		return scheme + "+cluster://" + a.hosts
	default:
		first, _, _ := strings.Cut(a.hosts, ",")
		return scheme + "://" + first
	}
}
