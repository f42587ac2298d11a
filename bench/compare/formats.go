//go:build linux

package main

import (
	"context"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/kafka/registry"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

// applyFormat has a job's empty topic take its events in the workload's format, whose schema it registers.
func (c *comparison) applyFormat(ctx context.Context, j *job) error {
	if j.format == "" {
		return nil
	}
	if c.schemas == nil {
		c.schemas = srfake.New()
	}
	client, err := registry.New(registry.Options{URLs: []string{c.schemas.URL()}})
	if err != nil {
		return err
	}
	encoder, err := rig.ClickEncoder(j.format)
	if err != nil {
		return err
	}

	prefix, err := client.Register(ctx, j.topic.name+"-value", encoder)
	j.topic.encode = rig.Transcoder(encoder, prefix)
	j.settings = append(j.settings, "FORMAT="+string(j.format), "SCHEMA_REGISTRY_URL="+c.schemas.URL())
	return err
}

// applyGuest gives a job the WebAssembly module that its query calls, if any.
func (c *comparison) applyGuest(ctx context.Context, j *job) error {
	if !j.query.callsGuest {
		return nil
	}
	module := filepath.Join(c.dir, "guest.wasm")
	j.settings = append(j.settings, "UDFS="+module)
	return udftest.Compile(ctx, udftest.Guest, module)
}
