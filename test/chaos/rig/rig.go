//go:build linux

// Package rig runs real servers and replicas as child processes, on loopback and in
// one folder. The kernel kills them if this process dies.
package rig

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// Rig owns the processes.
type Rig struct {
	Dir      string
	Patience time.Duration // the wait that counts as a stall
	Fail     func(error)   // is called for each process that exits unexpectedly

	mu        sync.Mutex
	processes []*process
	ports     map[int]bool // the ports that Listen has tried
}

// Close kills all processes.
func (r *Rig) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.processes {
		p.kill()
	}
}

// Listen listens on a port that the Rig has not used before. The port is below the ephemeral
// range, so that no outgoing connection takes it while its server restarts.
func (r *Rig) Listen(ctx context.Context) (l net.Listener, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ports == nil {
		r.ports = map[int]bool{}
	}

	for range 100 {
		l, err = new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", r.takePort()))
		if err == nil {
			return l, nil
		}
	}
	return nil, err
}

// takePort returns a random port that it has not returned before. The caller holds mu.
func (r *Rig) takePort() int {
	for {
		port := 20_000 + rand.IntN(12_000)
		if !r.ports[port] {
			r.ports[port] = true
			return port
		}
	}
}

// reserve sets each variable to a free address.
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

// Await repeats check until it passes. Once Patience is over, it returns the check's last error.
func (r *Rig) Await(ctx context.Context, check func(context.Context) error) error {
	return Await(ctx, r.Patience, check)
}

// ErrStalled means that a wait has outlasted its patience.
var ErrStalled = errors.New("stalled")

// Await repeats check until it passes. Once patience is over, it returns ErrStalled with the check's last error.
func Await(ctx context.Context, patience time.Duration, check func(context.Context) error) error {
	const (
		attemptTimeout = 5 * time.Second
		pause          = 150 * time.Millisecond
	)
	deadline := time.Now().Add(patience)
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, attemptTimeout)
		checkErr := check(attemptCtx)
		cancel()
		if checkErr == nil {
			return nil
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w for %v: %w", ErrStalled, patience, checkErr)
		}
	}
}

// Sleep waits for d, and fails if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
