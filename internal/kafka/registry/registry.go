// Package registry is the client of a schema registry. It fetches and caches the schemas that records name, and it
// registers the schemas of the results.
//
// Lookup never blocks, so that a decoder can call it. It fetches an unknown schema in the background, and the caller
// repeats the lookup once Answered has a value. Only the registry's own word makes a schema unusable. An outage, a
// refused login or a proxy's error page leaves the lookup pending, so that no sound record becomes a dead letter.
package registry

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Options says where a registry is.
type Options struct {
	URLs []string // without their login; they are tried in turn
	// Login is called for each request, unless it is nil. Both results are empty if there is no login.
	Login        func() (user, password string)
	Certificates *secret.Certificates // may be nil
}

// Client implements format.Registry. It is safe for concurrent use.
type Client struct {
	servers  []*sr.Client // one for each URL
	answered chan struct{}

	mu      sync.Mutex
	entries map[format.SchemaID]*entry
	sweepAt int // the number of entries at which the expired ones are next deleted
}

const requestTimeout = 10 * time.Second

// New returns a Client, which connects when first used.
func New(options Options) (*Client, error) {
	common := []sr.ClientOpt{
		sr.UserAgent("sessionizer"),
		sr.HTTPClient(&http.Client{Timeout: requestTimeout, Transport: options.Certificates.Transport()}),
	}
	if options.Login != nil {
		common = append(common, sr.PreReq(func(request *http.Request) error {
			if user, password := options.Login(); user != "" || password != "" {
				request.SetBasicAuth(user, password)
			}
			return nil
		}))
	}

	c := &Client{answered: make(chan struct{}, 1), entries: map[format.SchemaID]*entry{}}
	for _, url := range options.URLs {
		server, err := sr.NewClient(append(common, sr.URLs(url))...)
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

// tryServers sends a request to each server in turn, until one answers or refuses it. The library would move on to
// the next server only if it got no connection.
func tryServers[T any](c *Client, request func(*sr.Client) (T, error)) (response T, err error) {
	for _, server := range c.servers {
		response, err = request(server)
		if err == nil || isRefusal(err) {
			break
		}
	}
	return response, err
}

// Probe returns an error unless the registry answers a request for a schema, whether or not it has that schema.
func (c *Client) Probe(ctx context.Context) error {
	if _, err := c.schemaByID(ctx, format.SchemaID{Number: 1}); err != nil && !isAbsent(err) {
		return explain(err)
	}
	return nil
}
