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

const askTimeout = 3 * time.Second

// Ask returns nil if the Server that listens on an address of this host is healthy or, if asked, ready.
func Ask(ctx context.Context, address string, ready bool) error {
	path := "/healthz"
	if ready {
		path = "/readyz"
	}
	// Dialling an address to listen on, such as :8080, reaches this host. No proxy is used.
	client := http.Client{Timeout: askTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("no answer from the service at SESSIONIZER_HTTP_ADDR, %s: %w", address, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	why, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status says enough without it
	return fmt.Errorf("%s at %s answers %d: %s", path, address, response.StatusCode, terminal.Printable(strings.TrimSpace(string(why))))
}
