// Package registry talks to a schema registry: it fetches the schemas that
// records name, and registers those of the results.
package registry

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Options says where a registry is.
type Options struct {
	URLs []string // with no passwords; each is tried in turn
	// Login, unless it is nil, is asked at each request. Both are empty if there is none.
	Login        func() (user, password string)
	Certificates *secret.Certificates // or nil
}

// Client implements format.Registry. It is safe for concurrent use.
type Client struct {
	servers  []*sr.Client
	answered chan struct{}

	mu      sync.Mutex
	entries map[format.SchemaID]*entry
	sweepAt int // the number of entries
}

const requestTimeout = 10 * time.Second

// New returns a Client. It connects to nothing yet.
func New(o Options) (*Client, error) {
	options := []sr.ClientOpt{
		sr.UserAgent("sessionizer"), sr.HTTPClient(&http.Client{Timeout: requestTimeout, Transport: o.Certificates.Transport()}),
	}
	if o.Login != nil {
		options = append(options, sr.PreReq(func(request *http.Request) error {
			if user, password := o.Login(); user != "" || password != "" {
				request.SetBasicAuth(user, password)
			}
			return nil
		}))
	}
	c := &Client{answered: make(chan struct{}, 1), entries: map[format.SchemaID]*entry{}}
	for _, url := range o.URLs {
		server, err := sr.NewClient(append(options, sr.URLs(url))...)
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, server)
	}
	return c, nil
}

// ask puts a question to each server in turn, until one answers it or refuses it.
// The library would go on only where there is no connection.
func ask[T any](c *Client, question func(*sr.Client) (T, error)) (answer T, err error) {
	for _, server := range c.servers {
		answer, err = question(server)
		if err == nil || isRefusal(err) {
			break
		}
	}
	return answer, err
}

func isRefusal(err error) bool {
	code := status(err)
	return code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests
}

var schemaTypes = map[format.Format]sr.SchemaType{format.Avro: sr.TypeAvro, format.Protobuf: sr.TypeProtobuf, format.JSONSchema: sr.TypeJSON}

func schemaOf(e format.Encoder) sr.Schema {
	return sr.Schema{Schema: e.Schema(), Type: schemaTypes[e.Format()]}
}

// Register registers an Encoder's schema, and returns what each of its records starts with.
// The error is fatal if the registry has refused.
func (c *Client) Register(ctx context.Context, subject string, e format.Encoder) (prefix []byte, err error) {
	schema := schemaOf(e)
	id, err := ask(c, func(s *sr.Client) (int, error) { return s.RegisterSchema(ctx, subject, schema, -1, -1) })
	if status(err) == http.StatusForbidden || status(err) == http.StatusUnprocessableEntity {
		// Where only a deployment may register, or the registry is read-only, it may have the schema already.
		if found, lookupErr := ask(c, func(s *sr.Client) (sr.SubjectSchema, error) { return s.LookupSchema(ctx, subject, schema) }); lookupErr == nil {
			id = found.ID
			err = nil
		}
	}
	if err != nil {
		return nil, refusal(subject, err)
	}
	prefix = format.AppendPrefix(nil, uint32(id))
	if e.Format() == format.Protobuf {
		prefix = append(prefix, 0) // the first message
	}
	return prefix, nil
}

func refusal(subject string, err error) error {
	failure := fmt.Errorf("registering the schema of subject %s: %w", subject, explain(err))
	switch {
	case status(err) == http.StatusConflict:
		return retry.Fatal(fmt.Errorf("%w. %s", failure, incompatible))
	case isRefusal(err):
		return retry.Fatal(failure)
	}
	return failure
}

const incompatible = "The query's columns do not fit the subject's earlier schemas: keep their types, write to another topic, or change the subject's compatibility"

// Compatible returns an error unless the registry would take an Encoder's schema. It registers nothing.
func (c *Client) Compatible(ctx context.Context, subject string, e format.Encoder) error {
	const latest = -1
	result, err := ask(c, func(s *sr.Client) (sr.CheckCompatibilityResult, error) {
		return s.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, latest, schemaOf(e))
	})
	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return fmt.Errorf("checking the schema of subject %s: %w", subject, explain(err))
	case !result.Is:
		return fmt.Errorf("the schema of subject %s would be refused: %.400q. %s", subject, result.Messages, incompatible)
	}
	return nil
}

// Probe returns an error unless the registry answers the kind of question that reading asks.
func (c *Client) Probe(ctx context.Context) error {
	if _, err := c.schema(ctx, format.SchemaID{Number: 1}); err != nil && !isAbsent(err) {
		return explain(err)
	}
	return nil
}

// status returns that of the registry's answer, or 0 if there was none.
func status(err error) int {
	if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		return answer.StatusCode
	}
	return 0
}

// isAbsent reports whether the registry itself says that it has no such subject,
// version or schema. A bare 404 may be a proxy's, or that of a wrong path.
func isAbsent(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && answer.StatusCode == http.StatusNotFound && answer.ErrorCode >= sr.ErrSubjectNotFound.Code && answer.ErrorCode <= sr.ErrSchemaNotFound.Code
}

func explain(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; SESSIONIZER_SCHEMA_REGISTRY_CA_FILE names those to trust", err)
	}
	answer, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return fmt.Errorf("the schema registry cannot be reached: %w", err)
	}
	hint := map[int]string{
		http.StatusUnauthorized: "; check SESSIONIZER_SCHEMA_REGISTRY_USER and SESSIONIZER_SCHEMA_REGISTRY_PASSWORD",
		http.StatusForbidden:    "; check the user's permissions",
		http.StatusNotFound:     "; check the path in SESSIONIZER_SCHEMA_REGISTRY_URL",
	}
	return fmt.Errorf("the schema registry answered %s with status %d, %.400q%s", answer.URL, answer.StatusCode, answer.Error(), hint[answer.StatusCode])
}
