// Package pipeline makes settings ready to run.
package pipeline

import "github.com/sessionizer/sessionizer/internal/config"

// Pipeline is the settings, with all that is built from them.
type Pipeline struct {
	*config.Config
}

// Load reads an environment, given as os.Environ gives it.
func Load(environ []string) (p *Pipeline, warnings []string, err error) {
	cfg, warnings, err := config.Load(environ)
	if err != nil {
		return nil, warnings, err
	}
	return &Pipeline{Config: cfg}, warnings, nil
}
