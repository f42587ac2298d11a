package broker_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// firstMessage returns what a login would send to a broker.
func firstMessage(t *testing.T, d broker.Dialer) (string, error) {
	_, message, err := d.Login.Mechanism.Authenticate(t.Context(), "localhost:9092")
	return string(message), err
}

func TestOneTokenServesAllLogins(t *testing.T) {
	t.Parallel()
	tokens := testbed.NewTokens(t, "hunter2")
	d := dialer(t, append(tokens.Settings("ada"), "BROKERS=localhost", "KAFKA_OAUTH_CLIENT_SECRET=hunter2", "KAFKA_OAUTH_SCOPES=read, write all",
		"KAFKA_OAUTH_AUDIENCE=kafka", "KAFKA_OAUTH_EXTENSIONS=logicalCluster=lkc-1, identityPoolId = pool=2")...)
	for range 3 {
		message, err := firstMessage(t, d)
		testbed.Must(t, err)
		testbed.Mentions(t, message, "auth=Bearer ey", "\x01identityPoolId=pool=2\x01logicalCluster=lkc-1\x01")
	}
	if form := tokens.Form.Load(); tokens.Issued.Load() != 1 || form.Get("scope") != "read write all" || form.Get("audience") != "kafka" {
		t.Errorf("%d tokens were asked for, the last with %v", tokens.Issued.Load(), form)
	}
}

func TestATokenThatExpiresIsReplacedWithTheRotatedSecret(t *testing.T) {
	t.Parallel()
	tokens := testbed.NewTokens(t, "hunter2")
	file := testbed.File(t, "secret", "hunter2\n")
	tokens.Life.Store(1)
	d := dialer(t, append(tokens.Settings("ada"), "BROKERS=localhost", "KAFKA_OAUTH_CLIENT_SECRET_FILE="+file)...)
	first, err := firstMessage(t, d)
	testbed.Must(t, err)
	tokens.Secret.Store(new("hunter3"))
	testbed.Eventually(t, "the token has expired", func() bool {
		_, err = firstMessage(t, d)
		return err != nil
	})
	fails(t, err, retried, "invalid_client")
	testbed.Rewrite(t, file, "hunter3\n")
	testbed.Eventually(t, "there is another", func() bool {
		next, err := firstMessage(t, d)
		return err == nil && next != first
	})
}

func TestATokenServesOnWhileItsEndpointIsAway(t *testing.T) {
	t.Parallel()
	tokens := testbed.NewTokens(t, "hunter2")
	d := dialer(t, append(tokens.Settings("ada"), "BROKERS=localhost", "KAFKA_OAUTH_CLIENT_SECRET=hunter2")...)
	session, first, err := d.Login.Mechanism.Authenticate(t.Context(), "localhost:9092")
	testbed.Must(t, err)
	_, _, err = session.Challenge([]byte(`{"status":"invalid_token"}`)) // so that it is due for renewal
	testbed.Must(t, err)
	tokens.Status.Store(http.StatusServiceUnavailable)
	tokens.Form.Store(nil)
	testbed.Eventually(t, "the endpoint is asked again", func() bool {
		if message, err := firstMessage(t, d); err != nil || message != string(first) {
			t.Fatalf("the token was given up: %v", err)
		}
		return tokens.Form.Load() != nil
	})
}

func TestAFailedRequestForATokenShowsNoSecret(t *testing.T) {
	t.Parallel()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/broken" {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = w.Write([]byte(`{"error":"invalid_client","error_description":"hunter1 does not have hunter2"}`))
	}))
	defer endpoint.Close()
	for path, says := range map[string]string{"/broken": "gave no token: EOF", "/token": "invalid_client ... does not have ..."} {
		_, err := firstMessage(t, dialer(t, "BROKERS=localhost", "KAFKA_SASL_MECHANISM=oauthbearer", "KAFKA_OAUTH_TOKEN_URL="+endpoint.URL+path+"?code=hunter0",
			"KAFKA_OAUTH_CLIENT_ID=hunter1", "KAFKA_OAUTH_CLIENT_SECRET=hunter2"))
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestWhatGoesWrongWithTokensIsNamed(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	tokens := testbed.NewTokens(t, "hunter2")
	with := func(others ...string) broker.Dialer {
		return dialer(t, append(append(tokens.Settings("ada"), "BROKERS="+b.SASL, "KAFKA_CA_FILE="+b.CAFile, "KAFKA_OAUTH_CLIENT_SECRET=hunter2"), others...)...)
	}
	fails(t, with("KAFKA_OAUTH_CLIENT_SECRET=hunter3").Reach(t.Context()), fatal, "status 401", "invalid_client", "SESSIONIZER_KAFKA_OAUTH_CLIENT_SECRET")
	fails(t, with("KAFKA_OAUTH_CA_FILE=").Reach(t.Context()), fatal, "SESSIONIZER_KAFKA_OAUTH_CA_FILE")
	fails(t, with("KAFKA_OAUTH_TOKEN_URL="+strings.TrimSuffix(tokens.URL, "n")).Reach(t.Context()), fatal, "status 404; check its path")
	tokens.Status.Store(http.StatusBadGateway)
	fails(t, with().Reach(t.Context()), retried, "SESSIONIZER_KAFKA_OAUTH_TOKEN_URL answered with status 502")
	tokens.Status.Store(0)

	// The broker takes this token for expired. It is replaced, although the endpoint gave it an hour.
	tokens.Age.Store(7200)
	d := with()
	fails(t, d.Reach(t.Context()), fatal, "invalid_token", "the brokers do not take the token")
	tokens.Age.Store(0)
	testbed.Eventually(t, "another token is taken", func() bool { return d.Reach(t.Context()) == nil })
}
