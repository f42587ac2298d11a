package testbed

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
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
	Secret      atomic.Pointer[string]
	// Status, unless it is zero, is the answer to every request.
	Status atomic.Int32
	// Life is that of a token, in seconds, as the answer gives it. Age is how far its claims are backdated.
	Life, Age atomic.Int32
	Issued    atomic.Int32
	Form      atomic.Pointer[url.Values] // of the last request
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
	e.URL, e.CAFile = server.URL+"/token", File(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return e
}

// Settings log a client in, once it has a secret too.
func (e *Tokens) Settings(client string) []string {
	return []string{"KAFKA_SASL_MECHANISM=OAUTHBEARER", "KAFKA_OAUTH_TOKEN_URL=" + e.URL, "KAFKA_OAUTH_CA_FILE=" + e.CAFile, "KAFKA_OAUTH_CLIENT_ID=" + client}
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
		_ = json.NewEncoder(w).Encode(body) // the client sees any failure
	}
	switch status := int(e.Status.Load()); {
	case r.URL.Path != "/token":
		answer(http.StatusNotFound, nil)
	case status != 0:
		answer(status, nil)
	case grant != "client_credentials" || secret != *e.Secret.Load():
		answer(http.StatusUnauthorized, map[string]any{"error": "invalid_client", "error_description": "no client has the secret " + secret})
	default:
		issued := time.Now().Unix() - int64(e.Age.Load())
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":%q,"jti":"%d","iat":%d,"exp":%d}`, client, e.Issued.Add(1), issued-1, issued+3600)
		answer(http.StatusOK, map[string]any{"access_token": encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + ".", "expires_in": e.Life.Load()})
	}
}
