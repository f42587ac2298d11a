// Package mskiam finds AWS credentials for MSK. It alone knows the SDK's types, since each
// package that can reach them takes longer to compile.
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

// renewal is how long before they expire credentials are replaced. The client logs in again
// shortly before that moment, and must then have new ones.
const renewal = 5 * time.Minute

// Credentials returns a function that gives those of the SDK's default chain: the environment, a web
// identity, a profile, a container's or a pod's role, or the instance's. It is safe for concurrent use.
//
//go:noinline // or its callers would reach the SDK's types
func Credentials() func(context.Context) (aws.Auth, error) { return new(chain).auth }

type chain struct {
	mu       sync.Mutex
	provider sdk.CredentialsProvider // nil until the configuration has loaded
}

func (c *chain) auth(ctx context.Context) (aws.Auth, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.provider == nil {
		loaded, err := config.LoadDefaultConfig(ctx, config.WithCredentialsCacheOptions(func(o *sdk.CredentialsCacheOptions) { o.ExpiryWindow = renewal }))
		if err != nil {
			return aws.Auth{}, err
		}
		c.provider = loaded.Credentials
	}
	found, err := c.provider.Retrieve(ctx)
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok { // it can quote what the process printed
		err = errors.New("the profile's credential_process failed, or printed something other than credentials in JSON")
	}
	return aws.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken, UserAgent: "sessionizer"}, err
}
