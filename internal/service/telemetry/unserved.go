package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// Unserved returns a Server that listens nowhere, for a command that runs tasks for a moment. It has no Address,
// and must not be closed.
func Unserved(cfg *pipeline.Pipeline) *Server {
	return &Server{
		Metrics: newMetrics(prometheus.NewRegistry()),
		Page:    status.NewPage(describe(cfg), cfg.CommitInterval, time.Now()),
	}
}
