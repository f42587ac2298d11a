package engine

// SetLimit makes each stage of a worker stop after about the given bytes of results.
func (w *Worker) SetLimit(bytes int) {
	for _, stage := range w.stages {
		stage.output.Limit = bytes
	}
}
