// Package login makes the SASL mechanisms by which clients log in to Kafka. Each asks for its
// credentials at every login, so rotated ones count from the next connection.
package login

import (
	"context"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/kafka/login/mskiam"
)

// Kind is a mechanism, as the settings spell it.
type Kind string

// The choices.
const (
	Plain       Kind = "plain"
	Scram256    Kind = "scram-sha-256"
	Scram512    Kind = "scram-sha-512"
	OAuthBearer Kind = "oauthbearer"
	MSKIAM      Kind = "aws-msk-iam"
)

// Method is a way to log in, which all clients of a process share. The zero Method is none.
type Method struct {
	Kind      Kind
	Mechanism sasl.Mechanism
	// User is the name that the brokers know, if that is known and may be shown.
	User string
}

// Error means that there were no credentials to log in with. It does not unwrap, or the
// trouble of reaching their source would pass for that of reaching a broker.
type Error struct {
	text string
	// Lasting says that the source has answered, or is not trusted, so that waiting is unlikely to help.
	Lasting bool
}

func (e *Error) Error() string { return e.text }

// WithPassword returns a Method for Plain, Scram256 or Scram512.
func WithPassword(kind Kind, user, password secret.Text) Method {
	salted := func(context.Context) (scram.Auth, error) { return scram.Auth{User: user(), Pass: password()}, nil }
	switch kind {
	case Scram256:
		return Method{Kind: kind, Mechanism: scram.Sha256(salted)}
	case Scram512:
		return Method{Kind: kind, Mechanism: scram.Sha512(salted)}
	default:
		return Method{Kind: kind, Mechanism: plain.Plain(func(context.Context) (plain.Auth, error) {
			return plain.Auth{User: user(), Pass: password()}, nil
		})}
	}
}

// WithIAM returns a Method for MSKIAM. It looks for credentials only at the first login.
func WithIAM() Method {
	credentials := mskiam.Credentials()
	return Method{Kind: MSKIAM, Mechanism: aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()
		auth, err := credentials(ctx)
		if err != nil {
			return auth, &Error{text: "there are no AWS credentials for SESSIONIZER_KAFKA_SASL_MECHANISM=aws-msk-iam; " +
				"give the pod or the task a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY: " + err.Error()}
		}
		return auth, nil
	})}
}

// Advice says what to look at when the brokers refuse the login.
func (m Method) Advice() string {
	switch m.Kind {
	case OAuthBearer:
		return "the brokers do not take the token, so check SESSIONIZER_KAFKA_OAUTH_SCOPES, SESSIONIZER_KAFKA_OAUTH_AUDIENCE and SESSIONIZER_KAFKA_OAUTH_EXTENSIONS"
	case MSKIAM:
		return "check that these are the right AWS credentials, and that their policy allows kafka-cluster:Connect"
	case Scram256, Scram512:
		return "check SESSIONIZER_KAFKA_USER and SESSIONIZER_KAFKA_PASSWORD, and that the user has a password for " + string(m.Kind)
	default:
		return "check SESSIONIZER_KAFKA_USER and SESSIONIZER_KAFKA_PASSWORD"
	}
}
