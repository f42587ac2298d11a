//go:build linux

package rig

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Link is a toxiproxy in front of a server. One goroutine uses it at a time.
type Link struct {
	address string
	proxy   *toxiproxy.Proxy
}

func (r *Rig) newLink(ctx context.Context, server string) (*Link, error) {
	l := &Link{}
	if err := r.reserve(ctx, &l.address); err != nil {
		return nil, err
	}
	l.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), server, l.address, server)
	context.AfterFunc(ctx, l.Cut)
	return l, l.Mend()
}

// Cut closes all connections, and refuses new ones until Mend.
func (l *Link) Cut() { l.proxy.Stop() }

// Mend ends a Cut.
func (l *Link) Mend() error { return l.proxy.Start() }

// redirect closes all connections, and sends new ones to another server.
func (l *Link) redirect(server string) error {
	return l.proxy.Update(&toxiproxy.Proxy{Listen: l.address, Upstream: server, Enabled: true})
}

// Delay adds to each round trip, half on each way, until Hasten.
func (l *Link) Delay(d time.Duration) (err error) {
	for _, way := range []string{"upstream", "downstream"} {
		toxic := fmt.Sprintf(`{"type":"latency","stream":%q,"attributes":{"latency":%d}}`, way, d.Milliseconds()/2)
		_, refusal := l.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
		err = errors.Join(err, refusal)
	}
	return err
}

// Hasten ends a Delay.
func (l *Link) Hasten(ctx context.Context) { l.proxy.Toxics.ResetToxics(ctx) }
