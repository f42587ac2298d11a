package login

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/sessionizer/sessionizer/internal/base/secret"
)

const (
	// sourceTimeout bounds the wait for a token, or for AWS's credentials.
	sourceTimeout = 10 * time.Second
	// tokenPause is the least time between requests for a token, however many connections are failing.
	tokenPause = time.Second
	// assumedLife is that of a token whose endpoint gives none.
	assumedLife = time.Minute
)

// OAuth says how to get tokens by the client credentials grant.
type OAuth struct {
	TokenURL               string
	ClientID, ClientSecret secret.Text
	Scopes                 []string
	Audience               string            // may be empty
	Extensions             map[string]string // for the brokers
	Transport              http.RoundTripper
}

// WithOAuth returns a Method for OAuthBearer. It asks for a token only at the first login.
func WithOAuth(o OAuth) Method {
	t := &tokens{OAuth: o}
	return Method{Kind: OAuthBearer, Mechanism: bearer{oauth.Oauth(t.auth), t}}
}

// tokens keeps one token for all connections. It is renewed after four fifths of its life,
// which is before the client logs in again, and serves on while the endpoint is away.
type tokens struct {
	OAuth

	mu             sync.Mutex
	token          string
	renew, expires time.Time
	answered       time.Time // when the last request ended
	failure        error     // of that request
}

func (t *tokens) auth(ctx context.Context) (oauth.Auth, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); !now.Before(t.renew) && now.Sub(t.answered) >= tokenPause {
		failure := t.request(ctx)
		if failure != nil && ctx.Err() != nil {
			return oauth.Auth{}, ctx.Err() // that client is closing, which is nothing to the others
		}
		t.failure = failure
		t.answered = time.Now()
	}
	if t.failure != nil && !time.Now().Before(t.expires) {
		return oauth.Auth{}, t.failure
	}
	return oauth.Auth{Token: t.token, Extensions: t.Extensions}, nil
}

func (t *tokens) request(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: t.Transport}), sourceTimeout)
	defer cancel()
	grant := clientcredentials.Config{TokenURL: t.TokenURL, ClientID: t.ClientID(), ClientSecret: t.ClientSecret(), Scopes: t.Scopes}
	if t.Audience != "" {
		grant.EndpointParams = url.Values{"audience": {t.Audience}}
	}
	token, err := grant.Token(ctx)
	if err != nil {
		return explain(err, &grant)
	}
	now := time.Now()
	life := assumedLife
	if !token.Expiry.IsZero() {
		life = token.Expiry.Sub(now)
	}
	t.token, t.renew, t.expires = token.AccessToken, now.Add(life/5*4), now.Add(life)
	return nil
}

// refused makes the next login ask for a token, since this one may have been revoked.
func (t *tokens) refused() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renew = time.Time{}
}

// explain leaves out the URL, whose query may hold a key, and the answer's body, which may echo the request.
func explain(err error, grant *clientcredentials.Config) *Error {
	const endpoint = "the endpoint of SESSIONIZER_KAFKA_OAUTH_TOKEN_URL"
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return &Error{fmt.Sprintf("%s is not trusted, and SESSIONIZER_KAFKA_OAUTH_CA_FILE names the authorities that are: %v", endpoint, err), true}
	}
	answer, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return &Error{text: fmt.Sprintf("%s gave no token: %v", endpoint, err)}
	}
	status := answer.Response.StatusCode
	text := fmt.Sprintf("%s answered with status %d", endpoint, status)
	if reason := strings.TrimSpace(answer.ErrorCode + " " + answer.ErrorDescription); reason != "" {
		for _, hidden := range []string{grant.ClientSecret, grant.ClientID} {
			reason = strings.NewReplacer(hidden, "...", url.QueryEscape(hidden), "...").Replace(reason)
		}
		text += fmt.Sprintf(", %.300q", reason)
	}
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests:
		return &Error{text: text}
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return &Error{text + "; check its path", true}
	case answer.ErrorCode == "invalid_scope":
		return &Error{text + "; check SESSIONIZER_KAFKA_OAUTH_SCOPES", true}
	}
	return &Error{text + "; check SESSIONIZER_KAFKA_OAUTH_CLIENT_ID and SESSIONIZER_KAFKA_OAUTH_CLIENT_SECRET", true}
}

// bearer is the library's mechanism, and tells tokens of a refusal.
type bearer struct {
	sasl.Mechanism
	tokens *tokens
}

func (b bearer) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := b.Mechanism.Authenticate(ctx, host)
	return bearerSession{session, b.tokens}, first, err
}

type bearerSession struct {
	sasl.Session
	tokens *tokens
}

// Challenge gets an empty answer if the broker takes the token, and otherwise its reason.
func (s bearerSession) Challenge(answer []byte) (bool, []byte, error) {
	if len(answer) > 0 {
		s.tokens.refused()
	}
	return s.Session.Challenge(answer)
}
