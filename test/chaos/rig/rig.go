//go:build linux

// Package rig runs real servers and replicas as child processes, on loopback and in
// one folder. The kernel kills them if this process dies.
package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Rig owns the processes.
type Rig struct {
	Dir      string
	Patience time.Duration // the wait that counts as a stall
	Fail     func(error)   // hears of each process that ends unasked

	mu        sync.Mutex
	processes []*process
	ports     map[int]bool
}

// Close kills all processes.
func (r *Rig) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.processes {
		p.kill()
	}
}

// Listen listens on a port that it has not used before. That is below the ephemeral
// ones, so that no outgoing connection takes it while its server restarts.
func (r *Rig) Listen(ctx context.Context) (l net.Listener, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ports == nil {
		r.ports = map[int]bool{}
	}
	for tries := 0; l == nil && tries < 100; {
		if port := 20_000 + rand.IntN(12_000); !r.ports[port] {
			r.ports[port] = true
			tries++
			l, err = new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
		}
	}
	return l, err
}

// reserve gives each a free address.
func (r *Rig) reserve(ctx context.Context, addresses ...*string) error {
	for _, address := range addresses {
		l, err := r.Listen(ctx)
		if err != nil {
			return err
		}
		*address = l.Addr().String()
		if err := l.Close(); err != nil {
			return err
		}
	}
	return nil
}

// Await repeats check until it passes. Once Patience is over, it returns the last complaint.
func (r *Rig) Await(ctx context.Context, check func(context.Context) error) error {
	return await(ctx, r.Patience, check)
}

func await(ctx context.Context, patience time.Duration, check func(context.Context) error) error {
	const attempt, pause = 5 * time.Second, 150 * time.Millisecond
	for deadline := time.Now().Add(patience); ; {
		short, cancel := context.WithTimeout(ctx, attempt)
		complaint := check(short)
		cancel()
		if complaint == nil {
			return nil
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("stalled for %v: %w", patience, complaint)
		}
	}
}

// Sleep fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}

type process struct {
	name   string
	cmd    *exec.Cmd
	log    string
	mayEnd atomic.Bool
	ended  chan struct{}
}

// start appends the process's output to NAME.log. Unless it is brief, it must not end by itself.
func (r *Rig) start(ctx context.Context, name string, brief bool, environ []string, command ...string) (*process, error) {
	p := &process{name: name, log: filepath.Join(r.Dir, name+".log"), ended: make(chan struct{})}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	fmt.Fprintf(log, "--- started at %s\n", time.Now().Format(time.StampMilli))
	// It outlasts ctx, so that it can be asked why it stalled.
	p.cmd = exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...)
	p.cmd.Env = environ
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.mayEnd.Store(brief)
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

// signal does nothing to a process that has ended, which has been reported.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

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
