package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
)

const (
	probeTimeout = 3 * time.Second
	// maxReasonBytes bounds how much of a failing answer goes in the error.
	maxReasonBytes = 200
)

// Probe returns nil if the Server that listens on an address of this host is healthy.
// With ready, it asks whether the Server is ready instead.
func Probe(ctx context.Context, address string, ready bool) error {
	path := "/healthz"
	if ready {
		path = "/readyz"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return err
	}

	response, err := newProbeClient(address).Do(request)
	if err != nil {
		// Unwrapping drops the URL, whose host is not the address that was dialled.
		return fmt.Errorf("no answer from the service at SESSIONIZER_HTTP_ADDR, %s: %w", address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}

	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes)) // the status says enough without it
	reason := terminal.Printable(strings.TrimSpace(string(body)))
	return fmt.Errorf("%s at %s answers %d: %s", path, address, response.StatusCode, reason)
}

// newProbeClient returns a client that reaches only one address, with no proxy and
// no redirect. Dialling an address to listen on, such as :8080, reaches this host.
func newProbeClient(address string) *http.Client {
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return &http.Client{
		Timeout:       probeTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true, DialContext: dial},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
