package fetch

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// The epochs of a fetch that lists all of its partitions. Both end the session that the fetch names, if any.
const (
	openingEpoch = 0  // asks for a new session
	closingEpoch = -1 // asks for none
)

// session is what a broker remembers of a source's fetches. Within one, a request lists only the partitions that have
// changed, and a response only those that have news. The zero session is not open.
type session struct {
	id    int32 // 0 if the broker is known to have none
	epoch int32 // of the next request
	asked map[record.Partition]*ask
}

// fill gives a request its partitions. Follow it with advance or reset.
func (s *session) fill(request *kmsg.FetchRequest, asks []*ask) {
	hasOtherID := func(a *ask) bool { return s.asked[a.name] != nil && s.asked[a.name].route.topicID != a.route.topicID }
	if s.epoch == openingEpoch || slices.ContainsFunc(asks, hasOtherID) {
		s.reset(nil)
	}
	request.SessionID = s.id
	request.SessionEpoch = s.epoch
	if s.id == 0 && len(asks) == 1 { // a session would save nothing, and a broker has only so many
		request.SessionEpoch = closingEpoch
	}

	before := s.asked
	s.asked = make(map[record.Partition]*ask, len(asks))
	for _, a := range asks {
		s.asked[a.name] = a
		earlier := before[a.name]
		delete(before, a.name)
		if earlier != nil {
			a.stable = earlier.stable
		}
		if earlier == nil || earlier.terms != a.terms {
			a.addTo(request)
		}
	}
	for _, a := range before {
		forget(request, a)
	}
}

func forget(request *kmsg.FetchRequest, a *ask) {
	isSame := func(t kmsg.FetchRequestForgottenTopic) bool { return t.Topic == a.name.Topic }
	empty := kmsg.FetchRequestForgottenTopic{Topic: a.name.Topic, TopicID: a.route.topicID}
	topic := findOrAdd(&request.ForgottenTopics, isSame, empty)
	topic.Partitions = append(topic.Partitions, a.name.Number)
}

// advance takes the session's id from a response. That is 0 if the broker has opened none, as under a throttle.
func (s *session) advance(id int32) {
	s.id = id
	s.epoch = s.epoch%math.MaxInt32 + 1
	if id == 0 {
		s.epoch = openingEpoch
	}
}

// reset has the next request list all partitions, since a failure leaves it open what the broker remembers.
func (s *session) reset(cause error) {
	s.epoch = openingEpoch
	s.asked = nil
	if errors.Is(cause, kerr.FetchSessionIDNotFound) {
		s.id = 0
	}
}

// isSessionError reports whether a new session is the whole cure for an error.
func isSessionError(err error) bool {
	return errors.Is(err, kerr.FetchSessionIDNotFound) || errors.Is(err, kerr.InvalidFetchSessionEpoch) ||
		errors.Is(err, kerr.FetchSessionTopicIDError)
}

// close frees the session's place on a broker that answers promptly. Any other evicts it once it needs the place.
func (s *session) close(broker *kgo.Broker) {
	const timeout = 100 * time.Millisecond
	if s.id == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID = -1
	request.SessionID = s.id
	request.SessionEpoch = closingEpoch
	_, _ = broker.Request(ctx, request)
}
