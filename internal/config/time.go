package config

import (
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// timeSettings say where event time comes from, and how the watermark follows it.
type timeSettings struct {
	Time            string           `envconfig:"SESSIONIZER_TIME" unset:"the Kafka record's timestamp" desc:"The event time: the path of a field, or an expression such as 'coalesce(sent_at, _kafka_time)'."`
	Format          timeFormat       `envconfig:"SESSIONIZER_TIME_FORMAT" default:"auto" desc:"How the event time is written: 'auto', 'unix_s', 'unix_ms', 'unix_us', 'unix_ns' or a strftime pattern." see:"[event time](time.md#event-time)"`
	Zone            timeZone         `envconfig:"SESSIONIZER_TIME_ZONE" default:"UTC" desc:"The zone of every time that states none, also in 'START' and 'reset --from'. It is a name such as 'Europe/Paris', or an offset such as '+08:00'." see:"[zones](sql.md#zones)"`
	WatermarkDelay  adaptive         `envconfig:"SESSIONIZER_WATERMARK_DELAY" unset:"each partition's own disorder, from 5s to 5m" desc:"How far out of order events may be, with no effect on the results. While it is unset, 'replay' sorts its files by time." see:"[the watermark](time.md#the-watermark)"`
	AllowedLateness duration         `envconfig:"SESSIONIZER_ALLOWED_LATENESS" default:"0s" desc:"How long a window that has closed can still be corrected." see:"[time](time.md)"`
	EarlyInterval   optionalDuration `envconfig:"SESSIONIZER_EARLY_INTERVAL" default:"off" desc:"The least time between the early panes of an open window. Only a window that has changed emits an early pane." see:"[panes](time.md#panes)"`
	IdleTimeout     adaptive         `envconfig:"SESSIONIZER_IDLE_TIMEOUT" unset:"as long as the partition's last stretch of live traffic, from 30s" desc:"The silence after which a partition is idle, so that its sessions can close without further events. With '0', no partition is ever idle." see:"[quiet partitions](time.md#quiet-partitions)"`
	MaxFuture       duration         `envconfig:"SESSIONIZER_MAX_FUTURE" default:"1h" desc:"How far ahead of the clock an event may be before it is bad. '0' turns off this check, and also the cap on the watermark."`
	StateTTL        optionalDuration `envconfig:"SESSIONIZER_STATE_TTL" unset:"no key is forgotten" desc:"How long a key may have no events, in event time, before a running aggregate or a window function forgets the key. With '0' or 'off', no key is forgotten." see:"[keys with no window](sql.md#keys-with-no-window)"`
}

// Timing says where event time comes from, and how the watermark follows it.
type Timing struct {
	Expression      string          // empty for the Kafka record's timestamp
	Format          timetext.Format // in the zone of TIME_ZONE
	WatermarkDelay  time.Duration   // the least delay, if AdaptiveDelay
	AdaptiveDelay   bool            // WATERMARK_DELAY is unset
	AllowedLateness time.Duration
	EarlyInterval   time.Duration // 0 for no early panes
	MaxFuture       time.Duration // 0 also turns off the watermark's cap
	StateTTL        time.Duration // 0 keeps every key
}

func (s *timeSettings) apply(cfg *Config) {
	cfg.IdleTimeout = s.IdleTimeout.orAtLeast(leastIdleTimeout)
	cfg.AdaptiveIdleTimeout = !s.IdleTimeout.isSet
	cfg.Timing = Timing{
		Expression:      s.Time,
		Format:          s.Format.format.In(s.Zone.location),
		WatermarkDelay:  s.WatermarkDelay.orAtLeast(leastWatermarkDelay),
		AdaptiveDelay:   !s.WatermarkDelay.isSet,
		AllowedLateness: time.Duration(s.AllowedLateness),
		EarlyInterval:   time.Duration(s.EarlyInterval),
		MaxFuture:       time.Duration(s.MaxFuture),
		StateTTL:        time.Duration(s.StateTTL),
	}
}

// A setting that follows the input starts from these.
const (
	leastWatermarkDelay = 5 * time.Second
	leastIdleTimeout    = 30 * time.Second
)

// adaptive is a duration that follows the input unless it is set.
type adaptive struct {
	value duration
	isSet bool
}

func (a *adaptive) Decode(text string) error {
	a.isSet = true
	return a.value.Decode(text)
}

// orAtLeast returns the duration if it is set, and otherwise the least that it adapts to.
func (a adaptive) orAtLeast(least time.Duration) time.Duration {
	if a.isSet {
		return time.Duration(a.value)
	}
	return least
}

// timeFormat is auto, a unit of epoch numbers or a strftime pattern.
type timeFormat struct{ format timetext.Format }

func (f *timeFormat) Decode(text string) error {
	format, err := timetext.ParseFormat(text)
	if err != nil {
		return invalid(text, err.Error())
	}
	f.format = format
	return nil
}

// timeZone is a zone's name, or an offset from UTC.
type timeZone struct{ location *time.Location }

func (z *timeZone) Decode(text string) error {
	location, err := timetext.LoadZone(text)
	if err != nil {
		return invalid(text, err.Error())
	}
	z.location = location
	return nil
}

// optionalDuration is a duration, or off for zero.
type optionalDuration time.Duration

func (d *optionalDuration) Decode(text string) error {
	if strings.EqualFold(text, "off") {
		*d = 0
		return nil
	}
	return (*duration)(d).Decode(text)
}
