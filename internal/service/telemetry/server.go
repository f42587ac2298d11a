// Package telemetry serves the service's metrics, health, status page and profiles over HTTP.
//
// A Server owns one listener, and a registry of its own, so several Servers can
// share a process. The caller reports each commit, and calls Server.Heartbeat from the
// main loop. It must close the Server. The names of metrics are a public interface,
// which docs/operating.md describes.
package telemetry

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sessionizer/sessionizer/internal/base/version"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// stalledAfter is how long the main loop may go without a heartbeat and still be healthy.
const stalledAfter = time.Minute

// Server serves the status page, /healthz, /readyz and /metrics. It is safe for concurrent use.
type Server struct {
	Metrics *Metrics
	Page    *status.Page

	lastHeartbeat atomic.Pointer[time.Time] // nil before the main loop starts
	ready         atomic.Bool

	address net.Addr
	http    *http.Server
	stopped chan struct{} // closed when the goroutine that serves has ended
}

// Listen starts a Server on the pipeline's HTTP address.
func Listen(cfg *pipeline.Pipeline) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", cfg.Telemetry.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("serving HTTP; SESSIONIZER_HTTP_ADDR chooses another address: %w", err)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	s := &Server{
		Metrics: newMetrics(registry),
		Page:    status.NewPage(describe(cfg), cfg.CommitInterval, time.Now()),
		address: listener.Addr(),
		stopped: make(chan struct{}),
	}
	registry.MustRegister(newTableCollector(s.Page))
	s.http = &http.Server{
		Handler:           s.routes(registry, cfg.Telemetry.Pprof),
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      30 * time.Second,
		IdleTimeout:       5 * time.Minute,
	}

	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // returns when the server is closed
	}()
	return s, nil
}

// describe returns the settings that the status page shows.
func describe(cfg *pipeline.Pipeline) status.Pipeline {
	return status.Pipeline{
		Version:         version.String(),
		Group:           cfg.Group,
		Instance:        cfg.InstanceID,
		InputTopics:     cfg.InputTopics,
		OutputTopic:     cfg.OutputTopic,
		DeadLetterTopic: cfg.DeadLetterTopic,
		Query:           cfg.ShownQuery(),
		Plan:            cfg.Job.Plan.String(),
		ShowsSessions:   cfg.Telemetry.ShowSessions,
	}
}

func (s *Server) routes(metrics prometheus.Gatherer, withProfiles bool) http.Handler {
	routes := http.NewServeMux()
	s.Page.Mount(routes)
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	routes.Handle("GET /healthz", checkHandler(s.isHealthy, "the main loop has stalled"))
	routes.Handle("GET /readyz", checkHandler(s.ready.Load, "not in the group, or restoring state"))
	if withProfiles {
		routes.HandleFunc("GET /debug/pprof/", pprof.Index)
		routes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		routes.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return routes
}

// checkHandler answers 200 while a check passes, and otherwise 503 with a reason.
func checkHandler(passes func() bool, reason string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// Address returns the address on which the Server listens.
func (s *Server) Address() string { return s.address.String() }

// Heartbeat notes that the main loop is running. After the first call, /healthz fails if the calls stop.
func (s *Server) Heartbeat() { s.lastHeartbeat.Store(new(time.Now())) }

// Pause notes that the main loop has ended, and that start-up runs again. /healthz waits for the next Heartbeat.
func (s *Server) Pause() { s.lastHeartbeat.Store(nil) }

func (s *Server) isHealthy() bool {
	last := s.lastHeartbeat.Load()
	return last == nil || time.Since(*last) < stalledAfter
}

// SetReady sets the answer of /readyz.
func (s *Server) SetReady(ready bool) {
	s.ready.Store(ready)
	s.Metrics.ready.Set(oneIf(ready))
}

// Committed counts a barrier, in the metrics and on the status page.
func (s *Server) Committed(c status.Commit) {
	s.Metrics.countCommit(c)
	s.Page.Committed(c)
}

// Close stops the Server, and waits until it has stopped listening.
func (s *Server) Close() {
	_ = s.http.Close() // can fail only to close the listener, which then leaves nothing to do
	<-s.stopped
}
