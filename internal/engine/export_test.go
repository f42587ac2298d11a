package engine

// SetLimit makes a worker stop after about so many bytes of results.
func (w *Worker) SetLimit(bytes int) {
	for _, p := range w.steps {
		p.output.Limit = bytes
	}
}
