package service

import (
	"context"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// readHistory returns the group's topology once its state fits the pipeline. If that takes a transition, it makes
// the transition first. With a refusal it still returns the topology.
func (s *starter) readHistory(ctx context.Context) (*resume.Topology, error) {
	servers := s.servers
	topology, err := await(ctx, servers, servers.ReadHistory)
	if topology != nil && retry.IsFatal(err) {
		s.preparing = true
		if err := awaitSuccess(ctx, servers, servers.MakeTransition); err != nil {
			return topology, err
		}
		topology, err = await(ctx, servers, servers.ReadHistory)
	}
	if err == nil {
		servers.SweepRetired(ctx, topology.Claims)
	}
	return topology, err
}
