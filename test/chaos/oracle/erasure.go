package oracle

import (
	"errors"
	"slices"
)

// ForgetWhen is the condition of the events that erase their user.
const ForgetWhen = "forget = true"

// erase drops the events of the user whom an event asks to forget. It fails unless all of those are surely still
// held: they are in the request's partition, and no watermark can have closed their session.
func (in *Input) erase(request event) error {
	isErased := func(e event) bool { return e.user == request.user }
	for _, e := range in.events {
		switch {
		case !isErased(e):
		case e.at.Partition != request.at.Partition:
			return errors.New("erases an event of another partition, which may come before it or after")
		case e.time+Gap.Microseconds() <= in.highest[e.at.Partition]:
			return errors.New("erases an event whose session may have closed")
		default:
			in.sights[ErasedEvent]++
		}
	}
	in.events = slices.DeleteFunc(in.events, isErased)
	return nil
}
