package main

import (
	"errors"
	"io"
	"os/signal"
	"syscall"
)

// pipe is an output whose reader may leave early, as head does. That is no failure.
// It tells that from a broken connection to a broker, which gives the same error.
type pipe struct {
	io.Writer
	closed bool
}

func newPipe(w io.Writer) *pipe {
	signal.Ignore(syscall.SIGPIPE)
	return &pipe{Writer: w}
}

func (p *pipe) Write(b []byte) (int, error) {
	n, err := p.Writer.Write(b)
	p.closed = p.closed || errors.Is(err, syscall.EPIPE)
	return n, err
}
