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

// stalledAfter is how long the main loop may go without a Beat and be healthy.
const stalledAfter = time.Minute

// Server serves the status page, /healthz, /readyz and /metrics. It is safe for concurrent use.
type Server struct {
	Metrics *Metrics
	Board   *status.Board

	lastBeat atomic.Pointer[time.Time] // nil before the main loop starts
	ready    atomic.Bool
	address  net.Addr
	http     *http.Server
	stopped  chan struct{}
}

// Listen starts a Server.
func Listen(cfg *pipeline.Pipeline) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", cfg.Telemetry.HTTPAddr)
	if err != nil {
		return nil, fmt.Errorf("serving HTTP; SESSIONIZER_HTTP_ADDR chooses another address: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s := &Server{Metrics: newMetrics(registry), address: listener.Addr(), stopped: make(chan struct{})}
	s.Board = status.NewBoard(status.Pipeline{
		Version: version.String(), Group: cfg.Group, Instance: cfg.InstanceID, InputTopics: cfg.InputTopics, OutputTopic: cfg.OutputTopic,
		DeadLetterTopic: cfg.DeadLetterTopic, Plan: cfg.Job.Plan.String(), ShowsSessions: cfg.Telemetry.ShowSessions,
	}, cfg.CommitInterval, time.Now())
	routes := http.NewServeMux()
	s.Board.Mount(routes)
	if cfg.Telemetry.Pprof {
		routes.HandleFunc("GET /debug/pprof/", pprof.Index)
		routes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		routes.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.Handle("GET /healthz", probe(s.healthy, "the main loop has stalled"))
	routes.Handle("GET /readyz", probe(s.ready.Load, "not in the group, or restoring state"))
	s.http = &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // returns when closed
	}()
	return s, nil
}

func probe(passes func() bool, otherwise string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if passes() {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, otherwise, http.StatusServiceUnavailable)
		}
	}
}

// Address returns where the server listens.
func (s *Server) Address() string { return s.address.String() }

// Beat notes that the main loop is turning.
func (s *Server) Beat() { s.lastBeat.Store(new(time.Now())) }

func (s *Server) healthy() bool {
	last := s.lastBeat.Load()
	return last == nil || time.Since(*last) < stalledAfter
}

// SetReady sets the answer of /readyz.
func (s *Server) SetReady(ready bool) {
	s.ready.Store(ready)
	s.Metrics.ready.Set(flag[ready])
}

// Committed counts a barrier, in the metrics and on the status page.
func (s *Server) Committed(c status.Commit) {
	s.Metrics.committed(c)
	s.Board.Committed(c)
}

// Close stops the server.
func (s *Server) Close() {
	_ = s.http.Close()
	<-s.stopped
}
