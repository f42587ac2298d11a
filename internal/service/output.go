package service

import (
	"context"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// encoding is how the output's keys or values are written.
type encoding struct {
	format.Encoder // nil if they stay as the engine gives them
	subject        string
	prefix         []byte // the registry's, or nil
}

// registered returns the encodings that have a schema for the registry.
func (s *setup) registered() (all []*encoding) {
	for _, e := range []*encoding{&s.keys, &s.values} {
		if e.Encoder != nil && e.Schema() != "" && s.cfg.Registry != nil {
			all = append(all, e)
		}
	}
	return all
}

func (s *setup) registerSchemas(ctx context.Context) (err error) {
	for _, e := range s.registered() {
		e.prefix, err = s.cfg.Registry.Register(ctx, e.subject, e.Encoder)
		if err != nil {
			return err
		}
	}
	return nil
}

// encode returns what stands for a JSON object, perhaps in a buffer. It is nil for a tombstone.
func (e *encoding) encode(buffer *[]byte, object []byte) ([]byte, error) {
	if e.Encoder == nil {
		return object, nil
	}
	if *buffer == nil {
		*buffer = []byte{}
	}
	encoded, err := e.Append(append((*buffer)[:0], e.prefix...), value.Borrow(object))
	*buffer = encoded
	return encoded, err
}

// encodeKey returns the Kafka key for a key's text, which may be nil.
func (w *worker) encodeKey(text []byte) []byte {
	if w.keys.Encoder == nil || text == nil {
		return text
	}
	w.keyObject = append(value.AppendQuoted(append(w.keyObject[:0], `{"key":`...), groupkey.Shown(text)), '}')
	key, _ := w.keys.encode(&w.encodedKey, w.keyObject) // text always fits
	return key
}
