package task

import "time"

// A partition is silent while no record moves its time on. Tombstones, bad records and old events
// leave it silent. A silence counts only as far as the broker has confirmed that the partition was
// read to its end, since a broker that is out of reach is silent too.
//
// Unless the user has set a timeout, a partition is idle after a silence as long as its last stretch
// of live traffic: the longer it has had traffic without a pause, the likelier a silence is an outage.

const (
	// maxConfirmationGap is the longest time between two confirmations of one silence.
	// A longer gap means that the broker or this process was away, and that is not silence.
	maxConfirmationGap = 5 * time.Second

	// stretchPause is the silence that ends a stretch of live traffic.
	stretchPause = 30 * time.Second

	// maxLoneSilence is the longest adaptive timeout while other partitions have traffic, and
	// maxOutage is the longest while all are silent.
	maxLoneSilence = time.Hour
	maxOutage      = 24 * time.Hour
)

// Traffic is what an input task remembers of its partition's traffic, across restarts. It is part
// of the Status, and so of a stored format. Lengths are in whole seconds.
type Traffic struct {
	// Stretch is the length of the last unbroken stretch of live traffic, and LiveAt is the Unix time
	// of its latest record.
	Stretch int64 `json:"stretch,omitempty"`
	LiveAt  int64 `json:"live_at,omitempty"`
	// Silence is the confirmed silence since then. LoneSilence is the part of it in which other
	// partitions had traffic.
	Silence     int64 `json:"silence,omitempty"`
	LoneSilence int64 `json:"lone_silence,omitempty"`
}

// isSilent reports whether the silence has ended the stretch.
func (t Traffic) isSilent() bool { return seconds(t.Silence) >= stretchPause }

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

// IdleTimeoutAfter returns the silence that makes a partition with such traffic idle, or 0 for never.
func (c *Config) IdleTimeoutAfter(traffic Traffic) time.Duration {
	if !c.AdaptiveIdleTimeout {
		return c.IdleTimeout
	}
	bySilence := min(max(seconds(traffic.Stretch), c.IdleTimeout), maxOutage)
	byLoneSilence := seconds(traffic.Silence-traffic.LoneSilence) + maxLoneSilence
	if seconds(traffic.LoneSilence) < stretchPause+maxConfirmationGap {
		return bySilence // the other partitions are silent too, or it is too soon to tell
	}
	return min(bySilence, byLoneSilence)
}

// silenceTimer measures the traffic and the silences of one input partition.
type silenceTimer struct {
	timeout  time.Duration // the least silence after which the partition is idle; 0 for never
	adaptive bool          // the timeout grows with the stretch

	stretch              time.Duration
	liveAt               time.Time // zero before the stretch's first record
	silence, loneSilence time.Duration

	// Traffic is live once the partition's end has grown and its time has moved. Reading a backlog moves only time.
	lastEnd        int64
	grown, stirred bool

	// unbroken is the part of the silence that the latest series of confirmations covers.
	unbroken      time.Duration
	lastConfirmed time.Time // zero if the next confirmation starts a series
	restarted     time.Time // a confirmation from before this time is stale
	// wasMissed means that the last observation found unread records in a silence. Under frequent records that move no
	// time, only frequent fetches and observations ever find the partition read to its end.
	wasMissed bool
}

func newSilenceTimer(config *Config) silenceTimer {
	return silenceTimer{timeout: config.IdleTimeout, adaptive: config.AdaptiveIdleTimeout, lastEnd: unknownEnd}
}

func (s *silenceTimer) traffic() Traffic {
	traffic := Traffic{
		Stretch:     int64(s.stretch / time.Second),
		Silence:     int64(s.silence / time.Second),
		LoneSilence: int64(s.loneSilence / time.Second),
	}
	if !s.liveAt.IsZero() {
		traffic.LiveAt = s.liveAt.Unix()
	}
	return traffic
}

func (s *silenceTimer) restore(traffic Traffic) {
	s.stretch = seconds(traffic.Stretch)
	s.silence = seconds(traffic.Silence)
	s.loneSilence = seconds(traffic.LoneSilence)
	if traffic.LiveAt != 0 {
		s.liveAt = time.Unix(traffic.LiveAt, 0)
	}
}

// endSilence follows records that have moved the partition's time on.
func (s *silenceTimer) endSilence(now time.Time) {
	if s.silence >= stretchPause {
		s.stretch = 0
		s.liveAt = time.Time{}
	}
	s.silence = 0
	s.loneSilence = 0
	s.stirred = true
	s.restart(now)
}

// restart keeps the partition from being idle until the least timeout has passed again.
func (s *silenceTimer) restart(now time.Time) {
	s.unbroken = 0
	s.lastConfirmed = time.Time{}
	s.restarted = now
	s.wasMissed = false
}

// observeEnd takes the partition's end when the broker was asked, and follows the stretch.
func (s *silenceTimer) observeEnd(asked time.Time, end int64) {
	if end == unknownEnd {
		s.restart(s.restarted)
		return
	}
	if end > s.lastEnd {
		s.grown = true
	}
	s.lastEnd = end
	if !s.grown || !s.stirred {
		return
	}

	// A longer time since the last record was downtime, of which nothing is known.
	if !s.liveAt.IsZero() {
		s.stretch += min(max(asked.Sub(s.liveAt), 0), stretchPause)
	}
	s.liveAt = asked
	s.grown = false
	s.stirred = false
}

// wasConfirmedLately reports whether the series of confirmations can still go on.
func (s *silenceTimer) wasConfirmedLately(now time.Time) bool {
	return now.Sub(s.lastConfirmed) <= maxConfirmationGap
}

// miss notes that the partition had unread records when the broker was asked.
func (s *silenceTimer) miss(asked time.Time) {
	s.wasMissed = s.timeout > 0 && asked.Sub(s.restarted) >= min(soon, s.timeout/2)
}

// confirm notes that the partition was read to its end when the broker was asked. alone says that other
// partitions have traffic. It returns the time that the partition has spent idle since the last confirmation.
func (s *silenceTimer) confirm(asked time.Time, alone bool) (idleFor time.Duration) {
	s.wasMissed = false
	if asked.Before(s.restarted) {
		return 0
	}
	elapsed := asked.Sub(s.lastConfirmed)
	s.lastConfirmed = asked
	if elapsed > maxConfirmationGap {
		s.unbroken = 0
		return 0
	}

	s.unbroken += elapsed
	s.silence += elapsed
	if alone {
		s.loneSilence += elapsed
	}
	if s.timeout == 0 {
		return 0
	}

	idleFor = min(elapsed, s.unbroken-s.timeout)
	if s.adaptive {
		beyondStretch := s.silence - min(s.stretch, maxOutage)
		idleFor = min(idleFor, max(beyondStretch, s.loneSilence-maxLoneSilence))
	}
	return max(idleFor, 0)
}
