package oracle

// Sight is something that a job can meet, and that shows that a run has tested what the job is for.
type Sight string

// Sights counts how often a job has met each Sight.
type Sights map[Sight]int

// These are seen in the input.
const (
	LateStraggler    Sight = "late stragglers"            // late by the three rules, and not by Far
	BeyondLeastDelay Sight = "events that 5 s would lose" // too far behind for the least adaptive delay
	FarAhead         Sight = "events far ahead"
	ErasedEvent      Sight = "erased events"
)

// These are seen in the panes.
const (
	LatePane   Sight = "late panes"
	Correction Sight = "corrections" // a pane that supersedes another
	Merge      Sight = "merges"      // a pane that supersedes several
	Split      Sight = "splits"      // a pane that lacks an event of a pane that it supersedes
)

// These are seen in the results.
const (
	SeveralSessions Sight = "results of several sessions"
	LagAndLead      Sight = "rows with a lag and a lead"
)

// Cuts has a Sight for each session rule.
var Cuts = []Sight{cutBy(maxDuration), cutBy(maxEvents), cutBy(endWhen), cutBy(startWhen), cutBy(splitOn)}

func cutBy(rule closeReason) Sight { return Sight("cuts by " + rule) }
