package secret

import (
	"net/http"
	"sync"
)

// Transport returns one for HTTP that is like the default, and connects afresh once the files have changed.
func (c *Certificates) Transport() http.RoundTripper { return &transport{certificates: c} }

type transport struct {
	certificates *Certificates

	mu      sync.Mutex
	current *http.Transport // nil before the first request
	madeOf  material
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.latest().RoundTrip(request)
}

func (t *transport) latest() *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.certificates.material()
	if t.current != nil && now == t.madeOf {
		return t.current
	}
	if t.current != nil {
		t.current.CloseIdleConnections()
	}
	t.current = http.DefaultTransport.(*http.Transport).Clone()
	t.madeOf = now
	t.current.TLSClientConfig = now.config()
	return t.current
}
