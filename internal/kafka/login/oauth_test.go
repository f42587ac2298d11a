package login_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/kafka/login"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// methodFor returns the login of the client ada at an endpoint, with further settings.
func methodFor(t *testing.T, tokens *testbed.Tokens, settings ...string) login.Method {
	t.Helper()
	cfg, _, err := config.Load(testbed.Environ(append(tokens.Settings("ada"), settings...)...))
	testbed.Must(t, err)
	return cfg.Kafka.Login
}

func TestOneTokenServesAllLogins(t *testing.T) {
	t.Parallel()
	tokens := testbed.NewTokens(t, "hunter2")
	method := methodFor(t, tokens,
		"KAFKA_OAUTH_CLIENT_SECRET=hunter2",
		"KAFKA_OAUTH_SCOPES=read, write all",
		"KAFKA_OAUTH_AUDIENCE=kafka",
		"KAFKA_OAUTH_EXTENSIONS=logicalCluster=lkc-1, identityPoolId = pool=2",
	)

	for range 3 {
		message, err := firstMessage(t, method)
		testbed.Must(t, err)
		testbed.Mentions(t, message, "auth=Bearer ey", "\x01identityPoolId=pool=2\x01logicalCluster=lkc-1\x01")
	}
	if issued := tokens.Issued.Load(); issued != 1 {
		t.Errorf("%d tokens were asked for", issued)
	}
	if form := tokens.Form.Load(); form.Get("scope") != "read write all" || form.Get("audience") != "kafka" {
		t.Errorf("the token was asked for with %v", form)
	}
}

func TestATokenThatExpiresIsReplacedWithTheRotatedSecret(t *testing.T) {
	t.Parallel()
	tokens := testbed.NewTokens(t, "hunter2")
	tokens.Life.Store(1)
	file := testbed.File(t, "secret", "hunter2\n")
	method := methodFor(t, tokens, "KAFKA_OAUTH_CLIENT_SECRET_FILE="+file)
	first, err := firstMessage(t, method)
	testbed.Must(t, err)

	tokens.Secret.Store(new("hunter3"))
	testbed.Eventually(t, "the token has expired", func() bool {
		_, err = firstMessage(t, method)
		return err != nil
	})
	testbed.Mentions(t, err.Error(), "invalid_client")
	if retry.IsFatal(err) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("the error is fatal, or shows a secret: %v", err)
	}

	testbed.Rewrite(t, file, "hunter3\n")
	testbed.Eventually(t, "there is another token", func() bool {
		next, err := firstMessage(t, method)
		return err == nil && next != first
	})
}

func TestATokenStaysInUseWhileItsEndpointIsDown(t *testing.T) {
	t.Parallel()
	tokens := testbed.NewTokens(t, "hunter2")
	method := methodFor(t, tokens, "KAFKA_OAUTH_CLIENT_SECRET=hunter2")
	session, first, err := method.Mechanism.Authenticate(t.Context(), "localhost:9092")
	testbed.Must(t, err)
	_, _, err = session.Challenge([]byte(`{"status":"invalid_token"}`)) // makes the token due for renewal
	testbed.Must(t, err)

	tokens.Status.Store(http.StatusServiceUnavailable)
	tokens.Form.Store(nil)
	testbed.Eventually(t, "the endpoint is asked again", func() bool {
		if message, err := firstMessage(t, method); err != nil || message != string(first) {
			t.Fatalf("the token was given up: %v", err)
		}
		return tokens.Form.Load() != nil
	})
}

func TestAFailedRequestForATokenIsClassifiedAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, `{"error":"invalid_client","error_description":"hunter1 does not have hunter2"}`)
	}))
	defer endpoint.Close()

	for _, c := range []struct {
		path, says string
		permanent  bool
	}{
		{"/broken", "gave no token: EOF", false},
		{"/401", "invalid_client ... does not have ...", true},
		{"/404", "check its path", true},
		{"/429", "status 429", false},
		{"/503", "status 503", false},
	} {
		_, err := firstMessage(t, login.WithOAuth(login.OAuth{
			TokenURL:     endpoint.URL + c.path + "?code=hunter0",
			ClientID:     secret.Fixed("hunter1"),
			ClientSecret: secret.Fixed("hunter2"),
		}))
		failure, ok := errors.AsType[*login.Error](err)
		if !ok || failure.Permanent != c.permanent || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s gave %#v", c.path, err)
		}
		testbed.Mentions(t, fmt.Sprint(err), c.says)
	}
}
