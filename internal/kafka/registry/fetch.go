package registry

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
)

// unusable is an answer that asking again would not change.
type unusable struct{ error }

// maxReferences bounds those of one schema, direct or not.
const maxReferences = 1000

// fetch gets a schema and all that it refers to, and parses them.
func (c *Client) fetch(id format.SchemaID) (format.Registered, error) {
	ctx := context.Background() // each request has a time limit
	schema, err := c.schema(ctx, id)
	if isAbsent(err) || id.Number > math.MaxInt32 {
		return format.Registered{}, unusable{fmt.Errorf("the schema registry has no schema %s", id)}
	} else if err != nil {
		return format.Registered{}, err
	}
	if schema.Type == sr.TypeJSON {
		return format.Registered{Format: format.JSON}, nil
	}
	r := references{client: c, id: id, byName: map[string]string{}, seen: map[sr.SchemaReference]bool{}}
	if err := r.follow(ctx, schema); err != nil {
		return format.Registered{}, err
	}
	found, err := r.parse(schema)
	if err != nil {
		return found, unusable{fmt.Errorf("schema %s cannot be used: %.400w", id, err)}
	}
	return found, nil
}

func (c *Client) schema(ctx context.Context, id format.SchemaID) (sr.Schema, error) {
	return ask(c, func(s *sr.Client) (sr.Schema, error) {
		if !id.HasGUID() {
			return filled(s.SchemaByID(ctx, int(id.Number)))
		}
		found, err := s.SchemaByGUID(ctx, id.String())
		return filled(found.Schema, err)
	})
}

// filled refuses JSON that is no registry's answer, such as a proxy's.
func filled(schema sr.Schema, err error) (sr.Schema, error) {
	if err == nil && schema.Schema == "" {
		err = errors.New("the answer holds no schema")
	}
	return schema, err
}

// references collects the schemas that one refers to.
type references struct {
	client  *Client
	id      format.SchemaID
	seen    map[sr.SchemaReference]bool
	byName  map[string]string
	inOrder []string // each after those that it refers to
}

func (r *references) follow(ctx context.Context, schema sr.Schema) error {
	for _, reference := range schema.References {
		if r.seen[reference] {
			continue
		}
		r.seen[reference] = true
		if len(r.seen) > maxReferences {
			return unusable{fmt.Errorf("schema %s refers to more than %d others", r.id, maxReferences)}
		}
		found, err := ask(r.client, func(s *sr.Client) (sr.Schema, error) {
			found, err := s.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
			return filled(found.Schema, err)
		})
		if isAbsent(err) {
			return unusable{fmt.Errorf("schema %s refers to version %d of subject %.100q, which the registry lacks", r.id, reference.Version, reference.Subject)}
		}
		if err == nil {
			err = r.follow(ctx, found)
		}
		if err != nil {
			return err
		}
		r.byName[reference.Name] = found.Schema
		r.inOrder = append(r.inOrder, found.Schema)
	}
	return nil
}

func (r *references) parse(schema sr.Schema) (format.Registered, error) {
	if schema.Type == sr.TypeProtobuf {
		file, err := protobuf.Parse("schema "+r.id.String(), schema.Schema, func(path string) (string, bool) {
			source, found := r.byName[path]
			return source, found
		})
		return format.Registered{Format: format.Protobuf, Choose: file.Choose}, err
	}
	parsed, err := avro.Parse(schema.Schema, r.inOrder...)
	return format.Registered{Format: format.Avro, Choose: parsed.Choose}, err
}
