package pipeline

import "github.com/sessionizer/sessionizer/internal/task"

// TaskConfig returns the configuration of the pipeline's tasks on a layout.
// maxRecordBytes gives the size of the largest record that a shuffle topic takes.
func (p *Pipeline) TaskConfig(layout task.Layout, maxRecordBytes func(topic string) int) *task.Config {
	return &task.Config{
		Job:                 &p.Job,
		Layout:              layout,
		Shapes:              layout.Shapes(&p.Job, maxRecordBytes),
		IdleTimeout:         p.IdleTimeout,
		AdaptiveIdleTimeout: p.AdaptiveIdleTimeout,
	}
}
