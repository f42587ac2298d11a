//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// process is an engine that runs until it is told to stop.
type process struct {
	*os.Process
	exited chan struct{}
	err    error  // the result of waiting, set before exited is closed
	log    string // the path of the file with its standard error
}

func (c *comparison) start(command *exec.Cmd) (*process, error) {
	p := &process{exited: make(chan struct{}), log: filepath.Join(c.dir, c.newName()+".log")}
	file, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	command.Stderr = file
	if err := command.Start(); err != nil {
		return nil, err
	}

	p.Process = command.Process
	go func() {
		p.err = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// wait waits for the process to exit, and kills it if that takes too long.
func (p *process) wait(timeout time.Duration) error {
	select {
	case <-p.exited:
	case <-time.After(timeout):
		_ = p.Kill() // The process may just have exited.
		<-p.exited
	}
	if p.err != nil {
		return p.explain(p.err)
	}
	return nil
}

// exitedEarly returns the error for a process that has exited without being told to.
func (p *process) exitedEarly() error {
	return p.explain(errors.Join(errors.New("it exited early"), p.err))
}

var javaFrame = regexp.MustCompile(`(?m)^\tat .*\n`)

// explain adds the end of the log to an error, without the stacks that would crowd out a cause.
func (p *process) explain(err error) error {
	text, _ := os.ReadFile(p.log)
	text = javaFrame.ReplaceAll(text, nil)
	return fmt.Errorf("%w\n%s", err, text[max(0, len(text)-4000):])
}

// output runs a tool, and returns what it prints.
func output(command *exec.Cmd) (string, error) {
	var stdout bytes.Buffer
	command.Stdout = &stdout
	if _, err := rig.Execute(command); err != nil {
		return "", fmt.Errorf("%s: %w%s", command, err, &stdout)
	}
	return strings.TrimSpace(stdout.String()), nil
}
