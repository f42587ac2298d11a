package admin

import (
	"context"

	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// OutputEncodings says how the output topic's records are written.
type OutputEncodings struct {
	Key, Value emit.Encoding
}

func outputEncodings(pipe *pipeline.Pipeline) OutputEncodings {
	if pipe.OutputTopic == "" {
		return OutputEncodings{} // printed results are always JSON
	}
	return OutputEncodings{
		Key:   emit.Encoding{Encoder: pipe.Output.Key},
		Value: emit.Encoding{Encoder: pipe.Output.Value},
	}
}

// subject is an encoding whose schema belongs in the registry, under a name.
type subject struct {
	name     string
	encoding *emit.Encoding
}

func (e *OutputEncodings) subjects(pipe *pipeline.Pipeline) (subjects []subject) {
	if pipe.Registry == nil {
		return nil
	}
	for _, s := range []subject{{pipe.OutputTopic + "-key", &e.Key}, {pipe.OutputTopic + "-value", &e.Value}} {
		if encoder := s.encoding.Encoder; encoder != nil && encoder.Schema() != "" {
			subjects = append(subjects, s)
		}
	}
	return subjects
}

// RegisterSchemas registers the output's schemas, if there is a registry, and returns the output's encodings.
func RegisterSchemas(ctx context.Context, pipe *pipeline.Pipeline) (OutputEncodings, error) {
	encodings := outputEncodings(pipe)
	for _, s := range encodings.subjects(pipe) {
		prefix, err := pipe.Registry.Register(ctx, s.name, s.encoding.Encoder)
		if err != nil {
			return OutputEncodings{}, err
		}
		s.encoding.Prefix = prefix
	}
	return encodings, nil
}
