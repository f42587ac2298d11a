package main

import (
	"errors"
	"io"
	"os/signal"
	"syscall"
)

// pipe is an output whose reader may leave early, as head does, which is not a failure. A broken connection to a
// broker gives the same error, EPIPE, so a command must ask the pipe and not the error.
type pipe struct {
	io.Writer
	closed bool // whether the reader has left
}

func newPipe(w io.Writer) *pipe {
	signal.Ignore(syscall.SIGPIPE)
	return &pipe{Writer: w}
}

func (p *pipe) Write(b []byte) (int, error) {
	n, err := p.Writer.Write(b)
	if errors.Is(err, syscall.EPIPE) {
		p.closed = true
	}
	return n, err
}
