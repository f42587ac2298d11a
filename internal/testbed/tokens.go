package testbed

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// Tokens is an OAuth endpoint inside the process. Its tokens are the unsigned kind that the real
// broker takes, and their subject is the client's id.
type Tokens struct {
	URL, CAFile string
	// Secret is the client secret that the endpoint accepts.
	Secret atomic.Pointer[string]
	// Status, unless it is zero, is the HTTP status of the answer to every request.
	Status atomic.Int32
	// Life is a token's lifetime in seconds, as the answer states it.
	Life atomic.Int32
	// Age is the number of seconds by which a token's claims are backdated.
	Age atomic.Int32
	// Issued counts the tokens so far.
	Issued atomic.Int32
	// Form is the form of the last request.
	Form atomic.Pointer[url.Values]
}

// NewTokens returns Tokens that last an hour, for any client that has the secret.
func NewTokens(t *testing.T, secret string) *Tokens {
	e := &Tokens{}
	e.Secret.Store(&secret)
	e.Life.Store(3600)

	server := httptest.NewUnstartedServer(e)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	e.URL = server.URL + "/token"
	e.CAFile = pemFile(t, "CERTIFICATE", server.Certificate().Raw)
	return e
}

// Settings returns the settings that log a client in, except for the client's secret.
func (e *Tokens) Settings(client string) []string {
	return []string{
		"KAFKA_SASL_MECHANISM=OAUTHBEARER",
		"KAFKA_OAUTH_TOKEN_URL=" + e.URL,
		"KAFKA_OAUTH_CA_FILE=" + e.CAFile,
		"KAFKA_OAUTH_CLIENT_ID=" + client,
	}
}

func (e *Tokens) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	grant := r.PostFormValue("grant_type")
	e.Form.Store(&r.PostForm)
	client, secret, inHeader := r.BasicAuth()
	if !inHeader {
		client = r.PostFormValue("client_id")
		secret = r.PostFormValue("client_secret")
	}

	w.Header().Set("Content-Type", "application/json")
	answer := func(status int, body map[string]any) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // The client sees any failure.
	}
	switch status := int(e.Status.Load()); {
	case r.URL.Path != "/token":
		answer(http.StatusNotFound, nil)
	case status != 0:
		answer(status, nil)
	case grant != "client_credentials" || secret != *e.Secret.Load():
		answer(http.StatusUnauthorized, map[string]any{
			"error":             "invalid_client",
			"error_description": "no client has the secret " + secret,
		})
	default:
		answer(http.StatusOK, map[string]any{"access_token": e.issue(client), "expires_in": e.Life.Load()})
	}
}

// issue returns a new unsigned JSON Web Token for a client.
func (e *Tokens) issue(client string) string {
	issuedAt := time.Now().Unix() - int64(e.Age.Load())
	id := e.Issued.Add(1)
	claims := fmt.Appendf(nil, `{"sub":%q,"jti":"%d","iat":%d,"exp":%d}`, client, id, issuedAt-1, issuedAt+3600)

	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}
