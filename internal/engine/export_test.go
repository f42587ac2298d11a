package engine

// SetLimit makes each stage of a worker stop after about the given bytes of results.
func (w *Worker) SetLimit(bytes int) {
	for _, stage := range w.stages {
		stage.output.Limit = bytes
	}
}

// FollowsHolds reports whether the last stage follows an earlier stage's holds key by key.
func (s *State) FollowsHolds() bool { return s.keyed[len(s.keyed)-1].parking != nil }

// IsScreened reports whether a stage's operator is given an operator.Screen.
func (j *Job) IsScreened(number int) bool { return NewWorker(j).stages[number].output.Screen != nil }
