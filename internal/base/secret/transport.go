package secret

import (
	"net/http"
	"sync"
)

// Transport returns an HTTP transport like the default one, which uses the certificates. Once their files have
// changed, it opens new connections.
func (c *Certificates) Transport() http.RoundTripper { return &transport{certificates: c} }

type transport struct {
	certificates *Certificates

	mu        sync.Mutex
	current   *http.Transport // nil before the first request
	builtFrom snapshot        // the certificates that current uses
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.latest().RoundTrip(request)
}

// latest returns the transport for the certificates as they are now.
func (t *transport) latest() *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()

	now := t.certificates.snapshot()
	if t.current != nil && now == t.builtFrom {
		return t.current
	}

	if t.current != nil {
		t.current.CloseIdleConnections()
	}
	t.current = http.DefaultTransport.(*http.Transport).Clone()
	t.builtFrom = now
	t.current.TLSClientConfig = now.config()
	return t.current
}
