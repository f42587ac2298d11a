package pipeline

import (
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// applyEmission gives ksqlDB's GRACE PERIOD and EMIT CHANGES their effects, which are otherwise those of settings.
func (l loader) applyEmission(job *engine.Job) {
	emission := job.Plan.Emission
	if grace := emission.Grace; grace != nil {
		if l.report.IsSet("ALLOWED_LATENESS") && job.Lateness != *grace {
			l.report.Warnf("GRACE PERIOD allows events to be %s late, so SESSIONIZER_ALLOWED_LATENESS is not used",
				timetext.FormatDuration(*grace))
		}
		job.Lateness = *grace
	}

	if emission.Changes && job.Plan.Output.HasWindow && !job.HasEarlyPanes() {
		l.report.Fail(&parse.Error{
			At: emission.At,
			Message: "EMIT CHANGES asks for a window's results while it is open; set SESSIONIZER_EARLY_INTERVAL " +
				"to say how often, such as 1s, or write EMIT FINAL for each window once",
		})
	}
}
