// Package mskiam finds AWS credentials for Amazon MSK, and renews them before they expire.
//
// No other package sees the AWS SDK's types, since each package that can reach them takes longer to compile.
package mskiam

import (
	"context"
	"errors"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/twmb/franz-go/pkg/sasl/aws"
)

// renewalMargin is how long before they expire credentials are replaced. The Kafka client logs in again shortly
// before they expire, and must have new credentials by then.
const renewalMargin = 5 * time.Minute

// Credentials returns a function that gives the credentials of the SDK's default chain: from the environment, a web
// identity, a profile, the role of a container or a pod, or the role of the instance. The function is safe for
// concurrent use, and its errors hold no secret.
func Credentials() func(context.Context) (aws.Auth, error) { return new(source).auth }

// source loads the SDK's configuration when it is first used.
type source struct {
	mu       sync.Mutex
	provider sdk.CredentialsProvider // nil until the configuration has loaded
}

func (s *source) auth(ctx context.Context) (aws.Auth, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.provider == nil {
		renewEarly := func(options *sdk.CredentialsCacheOptions) { options.ExpiryWindow = renewalMargin }
		loaded, err := config.LoadDefaultConfig(ctx, config.WithCredentialsCacheOptions(renewEarly))
		if err != nil {
			return aws.Auth{}, err
		}
		s.provider = loaded.Credentials
	}

	credentials, err := s.provider.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's error can quote what the process printed.
		err = errors.New("the profile's credential_process failed, or printed something other than credentials in JSON")
	}
	if err != nil {
		return aws.Auth{}, err
	}
	return aws.Auth{
		AccessKey:    credentials.AccessKeyID,
		SecretKey:    credentials.SecretAccessKey,
		SessionToken: credentials.SessionToken,
		UserAgent:    "sessionizer",
	}, nil
}
