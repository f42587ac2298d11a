// Package login makes the SASL mechanisms by which clients log in to Kafka.
//
// A mechanism asks for its credentials at every login, so rotated credentials count from the next connection.
// Making a Method reaches no server. All the clients of a process should share one Method, so that they share its
// OAuth token or its AWS credentials. No error holds a secret.
package login

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/kafka/login/mskiam"
)

// Kind is a SASL mechanism, as the settings spell it.
type Kind string

// The mechanisms.
const (
	Plain       Kind = "plain"
	Scram256    Kind = "scram-sha-256"
	Scram512    Kind = "scram-sha-512"
	OAuthBearer Kind = "oauthbearer"
	MSKIAM      Kind = "aws-msk-iam"
)

// Method is a way to log in. It is safe for concurrent use. With the zero Method, clients do not log in.
type Method struct {
	Kind      Kind
	Mechanism sasl.Mechanism
	// User is the name that the brokers know the client by. It is empty if the name is unknown, or must not be shown.
	User string
}

// sourceTimeout bounds the wait for an OAuth token, or for AWS credentials.
const sourceTimeout = 10 * time.Second

// Error means that there were no credentials to log in with. It does not wrap its cause, or a failure to reach the
// source of the credentials would pass for a failure to reach a broker.
type Error struct {
	text string
	// Permanent says that the source has refused, or is not trusted, so that waiting is unlikely to help.
	Permanent bool
}

func (e *Error) Error() string { return e.text }

// WithPassword returns a Method for Plain, Scram256 or Scram512.
func WithPassword(kind Kind, user, password secret.Text) Method {
	scramAuth := func(context.Context) (scram.Auth, error) {
		return scram.Auth{User: user(), Pass: password()}, nil
	}
	plainAuth := func(context.Context) (plain.Auth, error) {
		return plain.Auth{User: user(), Pass: password()}, nil
	}

	switch kind {
	case Scram256:
		return Method{Kind: kind, Mechanism: scram.Sha256(scramAuth)}
	case Scram512:
		return Method{Kind: kind, Mechanism: scram.Sha512(scramAuth)}
	default:
		return Method{Kind: kind, Mechanism: plain.Plain(plainAuth)}
	}
}

// WithIAM returns a Method for MSKIAM. It does not look for credentials before the first login.
func WithIAM() Method {
	credentials := mskiam.Credentials()
	iamAuth := func(ctx context.Context) (aws.Auth, error) {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()

		auth, err := credentials(ctx)
		if err != nil {
			return auth, &Error{text: noAWSCredentials + ": " + err.Error()}
		}
		return auth, nil
	}
	return Method{Kind: MSKIAM, Mechanism: aws.ManagedStreamingIAM(iamAuth)}
}

const noAWSCredentials = "there are no AWS credentials for SESSIONIZER_KAFKA_SASL_MECHANISM=aws-msk-iam; " +
	"give the pod or the task a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"

// Advice says what to look at when the brokers refuse the login.
func (m Method) Advice() string {
	switch m.Kind {
	case OAuthBearer:
		return "the brokers do not take the token, so check SESSIONIZER_KAFKA_OAUTH_SCOPES, " +
			"SESSIONIZER_KAFKA_OAUTH_AUDIENCE and SESSIONIZER_KAFKA_OAUTH_EXTENSIONS"
	case MSKIAM:
		return "check that these are the right AWS credentials, and that their policy allows kafka-cluster:Connect"
	case Scram256, Scram512:
		return "check SESSIONIZER_KAFKA_USER and SESSIONIZER_KAFKA_PASSWORD, " +
			"and that the user has a password for " + string(m.Kind)
	default:
		return "check SESSIONIZER_KAFKA_USER and SESSIONIZER_KAFKA_PASSWORD"
	}
}
