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

// failed prepares the client for another try, and adds advice to an error. It returns nil for a nil error.
func (d *db) failed(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if client, ok := d.client.(*redis.ClusterClient); ok {
		client.ReloadState(ctx) // after a timeout, the client would keep its map of the cluster for a minute
	}

	advice, _ := d.address.diagnose(err)
	// Redis echoes the arguments of a command that it lacks, and those may be a login.
	if text, _, echoes := strings.Cut(err.Error(), ", with args beginning with"); echoes {
		err = errors.New(text)
	}
	if advice == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// classify is failed for a caller that should not wait for a mistake to be mended. It marks a permanent error with
// retry.Fatal.
func (d *db) classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}

	explained := fmt.Errorf("using Redis at %s: %w", d.address, d.failed(ctx, err))
	if _, permanent := d.address.diagnose(err); permanent {
		return retry.Fatal(explained)
	}
	if advice := d.address.tlsAdvice(err); advice != "" {
		return fmt.Errorf("%w; %s", explained, advice)
	}
	return explained
}

// diagnose says what to do about an error, or returns "". It also reports whether waiting cannot help.
func (a Address) diagnose(err error) (advice string, permanent bool) {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case redis.IsAuthError(err) && isFromSentinels(err):
		return "the sentinels have a login of their own, as in " + a.urlFor(sentinel, a.HasTLS()) +
			"?sentinel_username=USER&sentinel_password=PASSWORD", true
	case redis.IsAuthError(err):
		return "check the user and password in SESSIONIZER_REDIS_URL, or SESSIONIZER_REDIS_PASSWORD", true
	case redis.IsPermissionError(err):
		return "grant that with ACL SETUSER, as docs/deploying.md shows", true
	case untrusted:
		return "the certificate must be for a host of the URL, from an authority in SESSIONIZER_REDIS_CA_FILE", true
	case redis.IsOOMError(err):
		return "Redis is full, and nothing commits until it has room: " +
			"raise its maxmemory, or delete what else it holds", false
	}
	return a.diagnoseMode(err)
}

// diagnoseMode is diagnose for the errors that show a server to be something other than the URL says.
func (a Address) diagnoseMode(err error) (advice string, permanent bool) {
	_, moved := redis.IsMovedError(err)
	isClusterNode := moved || mentions(err, "SELECT is not allowed in cluster mode")
	lacksCommand := mentions(err, "unknown command")

	switch {
	case a.mode == standalone && isClusterNode:
		return "this is a node of a cluster, so use " + a.urlFor(cluster, a.HasTLS()), true
	case mentions(err, "cluster support disabled"), lacksCommand && isFromSentinels(err):
		return "this is a plain server, so use " + a.urlFor(standalone, a.HasTLS()), true
	case lacksCommand && a.mode != sentinel:
		return "if this is a sentinel, use " + a.urlFor(sentinel, a.HasTLS()), true
	case isFromSentinels(err) && errors.Is(err, redis.Nil):
		return "the sentinels know no master named " + a.master + "; SENTINEL MASTERS lists theirs", false
	case a.mode == standalone && redis.IsReadOnlyError(err):
		// This is not permanent, since the host's name may be about to move to the new master.
		return "this is a replica, so use its master's address, " +
			"or redis+sentinel://SENTINELS/MASTER to follow failovers", false
	}
	return "", false
}

// tlsAdvice says how TLS may be the cause of an error, or returns "". A server that restarts gives the same errors,
// so the advice is not for a server that has already worked.
func (a Address) tlsAdvice(err error) string {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	inHandshake := errors.Is(err, errHandshake)
	hungUpAfterHandshake := hungUp && a.HasTLS() && !inHandshake

	switch {
	case mentions(err, "remote error: tls") || hungUpAfterHandshake:
		return "if Redis wants a client certificate, " +
			"give one that it trusts in SESSIONIZER_REDIS_CERT_FILE and SESSIONIZER_REDIS_KEY_FILE"
	case inHandshake:
		return "if this port has no TLS, use " + a.urlFor(a.mode, false)
	case hungUp && !strings.HasPrefix(a.url, "unix:"):
		return "if this port wants TLS, use " + a.urlFor(a.mode, true)
	}
	return ""
}

// isFromSentinels reports whether an error arose in asking the sentinels for the master.
func isFromSentinels(err error) bool { return mentions(err, "all sentinels") }

func mentions(err error, words string) bool { return strings.Contains(err.Error(), words) }

// urlFor returns the URL of the same hosts in a mode, with no login.
func (a Address) urlFor(mode mode, withTLS bool) string {
	scheme := "redis"
	if withTLS {
		scheme = "rediss"
	}

	switch mode {
	case sentinel:
		return scheme + "+sentinel://" + a.hosts + "/" + cmp.Or(a.master, "MASTER")
	case cluster:
		return scheme + "+cluster://" + a.hosts
	default:
		first, _, _ := strings.Cut(a.hosts, ",")
		return scheme + "://" + first
	}
}
