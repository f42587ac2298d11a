package broker_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestWhatGoesWrongWithTokensIsNamed(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	tokens := testbed.NewTokens(t, "hunter2")
	sound := append(tokens.Settings("ada"),
		"BROKERS="+b.SASL, "KAFKA_CA_FILE="+b.CAFile, "KAFKA_OAUTH_CLIENT_SECRET=hunter2")
	reachWith := func(changes ...string) error {
		return dialer(t, slices.Concat(sound, changes)...).Reach(t.Context())
	}

	fails(t, reachWith("KAFKA_OAUTH_CLIENT_SECRET=hunter3"), fatal,
		"status 401", "invalid_client", "SESSIONIZER_KAFKA_OAUTH_CLIENT_SECRET")
	fails(t, reachWith("KAFKA_OAUTH_CA_FILE="), fatal, "SESSIONIZER_KAFKA_OAUTH_CA_FILE")
	fails(t, reachWith("KAFKA_OAUTH_TOKEN_URL="+strings.TrimSuffix(tokens.URL, "n")), fatal,
		"status 404; check its path")
	tokens.Status.Store(http.StatusBadGateway)
	fails(t, reachWith(), retried, "SESSIONIZER_KAFKA_OAUTH_TOKEN_URL answered with status 502")
	tokens.Status.Store(0)

	// The broker takes this token for expired. The token is replaced, although the endpoint gave it an hour.
	tokens.Age.Store(7200)
	d := dialer(t, sound...)
	fails(t, d.Reach(t.Context()), fatal, "invalid_token", "the brokers do not take the token")
	tokens.Age.Store(0)
	testbed.Eventually(t, "another token is taken", func() bool { return d.Reach(t.Context()) == nil })
}
