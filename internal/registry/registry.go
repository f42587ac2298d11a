// Package registry talks to a schema registry: it fetches the schemas that
// records name, and registers those of the results.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/retry"
)

// Options says where a registry is.
type Options struct {
	URLs           []string // with no passwords; each is tried in turn
	User, Password string
	TLS            *tls.Config // or nil
}

// Client implements format.Registry. It is safe for concurrent use.
type Client struct {
	api      *sr.Client
	answered chan struct{}

	mu      sync.Mutex
	entries map[format.SchemaID]*entry
	sweepAt int // the number of entries
}

const requestTimeout = 10 * time.Second

// New returns a Client. It connects to nothing yet.
func New(o Options) (*Client, error) {
	options := []sr.ClientOpt{sr.URLs(o.URLs...), sr.UserAgent("sessionizer"), sr.HTTPClient(&http.Client{Timeout: requestTimeout})}
	if o.User != "" || o.Password != "" {
		options = append(options, sr.BasicAuth(o.User, o.Password))
	}
	if o.TLS != nil {
		options = append(options, sr.DialTLSConfig(o.TLS))
	}
	api, err := sr.NewClient(options...)
	return &Client{api: api, answered: make(chan struct{}, 1), entries: map[format.SchemaID]*entry{}}, err
}

var schemaTypes = map[format.Format]sr.SchemaType{format.Avro: sr.TypeAvro, format.Protobuf: sr.TypeProtobuf, format.JSONSchema: sr.TypeJSON}

// Register registers an Encoder's schema, and returns what each of its records starts with.
// The error is fatal if the registry has refused.
func (c *Client) Register(ctx context.Context, subject string, e format.Encoder) (prefix []byte, err error) {
	schema := sr.Schema{Schema: e.Schema(), Type: schemaTypes[e.Format()]}
	id, err := c.api.RegisterSchema(ctx, subject, schema, -1, -1)
	if status(err) == http.StatusForbidden || status(err) == http.StatusUnprocessableEntity {
		// Where only a deployment may register, or the registry is read-only, it may have the schema already.
		if found, lookupErr := c.api.LookupSchema(ctx, subject, schema); lookupErr == nil {
			id, err = found.ID, nil
		}
	}
	if err != nil {
		return nil, refusal(subject, err)
	}
	if prefix = format.AppendPrefix(nil, uint32(id)); e.Format() == format.Protobuf {
		prefix = append(prefix, 0) // the first message
	}
	return prefix, nil
}

func refusal(subject string, err error) error {
	failure := fmt.Errorf("registering the schema of subject %s: %w", subject, explain(err))
	switch code := status(err); {
	case code == http.StatusConflict:
		return retry.Fatal(fmt.Errorf("%w. %s", failure, incompatible))
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		return retry.Fatal(failure)
	}
	return failure
}

const incompatible = "The query's columns do not fit the subject's earlier schemas: keep their types, write to another topic, or change the subject's compatibility"

// Compatible returns an error unless the registry would take an Encoder's schema. It registers nothing.
func (c *Client) Compatible(ctx context.Context, subject string, e format.Encoder) error {
	const latest = -1
	result, err := c.api.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, latest, sr.Schema{Schema: e.Schema(), Type: schemaTypes[e.Format()]})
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
	if _, err := c.api.SchemaByID(ctx, 1); err != nil && !isAbsent(err) {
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
