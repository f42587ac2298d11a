//go:build linux

package rig

import (
	"bytes"
	"fmt"
	"os"
)

// ExitError is the end of a process that should have gone on, or have exited with status 0.
type ExitError struct {
	Name      string
	State     *os.ProcessState
	LastWords string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s ended with %v: %s", e.Name, e.State, e.LastWords)
}

func (p *process) failure() error {
	log, _ := os.ReadFile(p.log) // without it there are no last words
	log = bytes.TrimSpace(log)
	return &ExitError{Name: p.name, State: p.cmd.ProcessState, LastWords: string(log[bytes.LastIndexByte(log, '\n')+1:])}
}
