//go:build linux

package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

// process is a child process.
type process struct {
	name   string
	cmd    *exec.Cmd
	log    string        // the path of the file with its output
	mayEnd atomic.Bool   // whether its exit is expected
	ended  chan struct{} // closed once it has exited
}

// startMark begins the line of a log that precedes each process's output.
const startMark = "--- started at "

// start starts a process, and appends its output to NAME.log. Unless mayEnd is set, the run fails if the
// process exits by itself.
func (r *Rig) start(
	ctx context.Context, name string, mayEnd bool, environ []string, command ...string,
) (*process, error) {
	p := &process{name: name, log: filepath.Join(r.Dir, name+".log"), ended: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	fmt.Fprintf(log, "%s%s\n", startMark, time.Now().Format(time.StampMilli))

	// The process outlasts ctx, so that it can be asked why it stalled.
	p.cmd = exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...)
	p.cmd.Env = environ
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.mayEnd.Store(mayEnd)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}

	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait()
		if !p.mayEnd.Load() {
			r.Fail(p.failure())
		}
	}()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes = append(r.processes, p)
	return p, nil
}

// linesPrinted counts the lines that the process has added to its log.
func (p *process) linesPrinted() int {
	log, _ := os.ReadFile(p.log) // Without the log, there are none.
	sinceStart := log[max(0, bytes.LastIndex(log, []byte(startMark))):]
	return bytes.Count(sinceStart, []byte("\n")) - 1
}

// signal does nothing to a process that has ended, since its exit has been reported.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// end sends a signal after which the process is expected to exit.
func (p *process) end(s syscall.Signal) {
	p.mayEnd.Store(true)
	p.signal(s)
}

func (p *process) kill() {
	p.end(syscall.SIGKILL)
	<-p.ended
}

// succeeds waits for the process to exit with status 0.
func (p *process) succeeds(ctx context.Context, patience time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience):
		return fmt.Errorf("stalled for %v: %s has not exited", patience, p.name)
	case <-p.ended:
	}
	if !p.cmd.ProcessState.Success() {
		return p.failure()
	}
	return nil
}

// ExitError is the end of a process that should have gone on, or have exited with status 0.
type ExitError struct {
	Name     string
	State    *os.ProcessState
	LastLine string // of its log
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s ended with %v: %s", e.Name, e.State, e.LastLine)
}

func (p *process) failure() error {
	log, _ := os.ReadFile(p.log) // Without the log, LastLine is empty.
	log = bytes.TrimSpace(log)
	lastLine := log[bytes.LastIndexByte(log, '\n')+1:]
	return &ExitError{Name: p.name, State: p.cmd.ProcessState, LastLine: string(lastLine)}
}
