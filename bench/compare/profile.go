//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// profile runs the service once more, and saves a CPU profile of a little longer than a run takes.
func (c *comparison) profile(ctx context.Context, j job, wall time.Duration) (err error) {
	if err := os.MkdirAll(c.profiles, 0o755); err != nil {
		return err
	}
	address, err := freeAddress(ctx)
	if err != nil {
		return err
	}

	a, err := c.newAttempt(ctx, j, ignore)
	if err != nil {
		return err
	}
	defer a.close()
	p, err := c.startService(ctx, a, "PPROF=true", "HTTP_ADDR="+address)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopService(p)) }()

	url := fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", address, 1.1*wall.Seconds()+1)
	var profile []byte
	err = c.await(ctx, p, func() (bool, error) {
		profile, err = get(ctx, url)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return false, nil // The service is not listening yet.
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.profiles, string(j.name)+".prof"), profile, 0o644)
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
