package oracle

import "time"

// closeReason is a value of close_reason().
type closeReason string

const (
	byGap       closeReason = "gap"
	maxDuration closeReason = "max_duration"
	maxEvents   closeReason = "max_events"
	endWhen     closeReason = "end_when"
	startWhen   closeReason = "start_when"
	splitOn     closeReason = "split_on"
)

// session is a run of one user's events, in order.
type session struct {
	events []event
	end    int64
	reason closeReason
}

func (s session) first() event { return s.events[0] }
func (s session) last() event  { return s.events[len(s.events)-1] }
func (s session) start() int64 { return s.first().time }

func (s session) cents() (sum int64) {
	for _, e := range s.events {
		sum += e.cents
	}
	return sum
}

// cutter is a way to cut events into sessions.
type cutter uint8

const (
	plain cutter = iota // as plainWindow says
	ruled               // as ruledWindow says
)

const (
	plainWindow = "SESSION('4s')"
	ruledWindow = "SESSION(CASE WHEN cents % 7 = 0 THEN '3s' ELSE '4s' END, " +
		"max_duration => '7s', max_events => 4, end_when => cents < 700, start_when => cents >= 9300, " +
		"split_on => CASE WHEN cents % 10 = 0 THEN cents % 3 END)"

	// ShortGap is the shorter of the two gaps that events have under rules.
	ShortGap       = 3 * time.Second
	longestSession = 7 * time.Second
	mostEvents     = 4
)

// campaignOf returns the value that split_on watches, or noCampaign for NULL.
func campaignOf(e event) int64 {
	if e.cents%10 != 0 {
		return noCampaign
	}
	return e.cents % 3
}

const noCampaign = -1

func (c cutter) gapOf(e event) int64 {
	if c == ruled && e.cents%7 == 0 {
		return ShortGap.Microseconds()
	}
	return Gap.Microseconds()
}

// cut returns the sessions of one user's sorted events.
func (c cutter) cut(events []event) (sessions []session) {
	for len(events) > 0 {
		s := c.firstSession(events)
		sessions = append(sessions, s)
		events = events[len(s.events):]
	}
	return sessions
}

func (c cutter) firstSession(events []event) session {
	var s session
	for n, e := range events {
		if n > 0 && e.time >= s.end {
			return s
		}
		if rule := c.ruleBefore(e, events[0]); rule != "" && n > 0 {
			return session{events: s.events, end: e.time, reason: rule}
		}
		if rule := c.ruleAfter(e, n+1); rule != "" {
			return session{events: events[:n+1], end: e.time + 1, reason: rule}
		}

		s = session{events: events[:n+1], end: e.time + c.gapOf(e), reason: byGap}
		if limit := s.start() + longestSession.Microseconds(); c == ruled && s.end > limit {
			s.end = limit
			s.reason = maxDuration
		}
	}
	return s
}

// ruleBefore returns the rule by which an event leaves the session that began with first, if there is one.
func (c cutter) ruleBefore(e, first event) closeReason {
	switch {
	case c == plain:
		return ""
	case e.cents >= 9300:
		return startWhen
	case campaignOf(e) != noCampaign && campaignOf(e) != campaignOf(first):
		return splitOn
	}
	return ""
}

// ruleAfter returns the rule by which a session's nth event is its last, if there is one.
func (c cutter) ruleAfter(e event, nth int) closeReason {
	switch {
	case c == plain:
		return ""
	case nth == mostEvents:
		return maxEvents
	case e.cents < 700:
		return endWhen
	}
	return ""
}
