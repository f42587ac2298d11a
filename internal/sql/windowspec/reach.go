package windowspec

// Reach is how far the RANGE frames of an order by time reach.
type Reach struct {
	// Back and Ahead are the longest offsets that precede and follow the current row. They are in seconds, unless the
	// sort key is an epoch number. They then have that number's unit, which only the rows show.
	Back, Ahead float64
	// KeyLags means that a row's sort key may be any length before its time, as the start of a session is.
	KeyLags bool
}

// Union returns the Reach of two sets of frames together.
func (r Reach) Union(other Reach) Reach {
	return Reach{
		Back:    max(r.Back, other.Back),
		Ahead:   max(r.Ahead, other.Ahead),
		KeyLags: r.KeyLags || other.KeyLags,
	}
}
