package registry

import (
	"context"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/format"
)

// incompatibleAdvice follows the registry's refusal of a schema that does not fit a subject.
const incompatibleAdvice = "The query's columns do not fit the subject's earlier schemas: keep their types, " +
	"write to another topic, or change the subject's compatibility"

var schemaTypes = map[format.Format]sr.SchemaType{
	format.Avro:       sr.TypeAvro,
	format.Protobuf:   sr.TypeProtobuf,
	format.JSONSchema: sr.TypeJSON,
}

func schemaOf(encoder format.Encoder) sr.Schema {
	return sr.Schema{Schema: encoder.Schema(), Type: schemaTypes[encoder.Format()]}
}

// Register registers an Encoder's schema, and returns the bytes that each of its records must start with. The error
// is marked with retry.Fatal if the registry has refused the schema.
func (c *Client) Register(ctx context.Context, subject string, encoder format.Encoder) (prefix []byte, err error) {
	id, err := c.register(ctx, subject, schemaOf(encoder))
	if err != nil {
		return nil, registerFailed(subject, err)
	}

	prefix = format.AppendPrefix(nil, uint32(id))
	if encoder.Format() == format.Protobuf {
		prefix = append(prefix, 0) // the index of the schema's first message
	}
	return prefix, nil
}

func (c *Client) register(ctx context.Context, subject string, schema sr.Schema) (id int, err error) {
	const registryChooses = -1 // the id and the version
	id, err = tryServers(c, func(server *sr.Client) (int, error) {
		return server.RegisterSchema(ctx, subject, schema, registryChooses, registryChooses)
	})
	if status := httpStatus(err); status != http.StatusForbidden && status != http.StatusUnprocessableEntity {
		return id, err
	}

	// A registry that is read-only, or that lets only a deployment register, may have the schema already.
	existing, lookupErr := tryServers(c, func(server *sr.Client) (sr.SubjectSchema, error) {
		return server.LookupSchema(ctx, subject, schema)
	})
	if lookupErr != nil {
		return 0, err
	}
	return existing.ID, nil
}

func registerFailed(subject string, err error) error {
	failure := fmt.Errorf("registering the schema of subject %s: %w", subject, explain(err))
	switch {
	case httpStatus(err) == http.StatusConflict:
		return retry.Fatal(fmt.Errorf("%w. %s", failure, incompatibleAdvice))
	case isRefusal(err):
		return retry.Fatal(failure)
	}
	return failure
}

// Compatible returns an error unless the registry would accept an Encoder's schema. It registers nothing.
func (c *Client) Compatible(ctx context.Context, subject string, encoder format.Encoder) error {
	const latestVersion = -1
	result, err := tryServers(c, func(server *sr.Client) (sr.CheckCompatibilityResult, error) {
		return server.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, latestVersion, schemaOf(encoder))
	})

	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return fmt.Errorf("checking the schema of subject %s: %w", subject, explain(err))
	case !result.Is:
		return fmt.Errorf("the schema of subject %s would be refused: %.400q. %s",
			subject, result.Messages, incompatibleAdvice)
	}
	return nil
}
