package timetext

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // results must not depend on the host having a zone database
)

// Reading is a time as it was written. It stands for two instants where it is a local
// time that the clocks showed twice, and otherwise First and Second are the same.
type Reading struct {
	First, Second int64
	// Zoneless means that the text stated no zone. Wall is then the wall time that it showed.
	Zoneless bool
	Wall     int64
}

// Instant returns the Reading of a time that states its offset.
func Instant(t int64) Reading { return Reading{First: t, Second: t} }

// Nearest returns the instant that is nearer to t, or the first if both are as near.
func (r Reading) Nearest(t int64) int64 {
	if t > r.First+(r.Second-r.First)/2 {
		return r.Second
	}
	return r.First
}

// Local returns the instants at which clocks in the Format's zone show a wall time. A time that the clocks skipped
// takes the offset from before the change, so 02:30 is 03:30 if they went from 02:00 to 03:00.
func (f Format) Local(wall int64) (Reading, bool) {
	r := Reading{
		First:    wall,
		Second:   wall,
		Zoneless: true,
		Wall:     wall,
	}
	if f.zone == nil {
		return r, InRange(wall)
	}

	before := offsetAt(wall-Day, f.zone)
	after := offsetAt(wall+Day, f.zone)
	r.First = wall - before
	r.Second = wall - after
	if before != after {
		// The offset changes near this time. An instant counts only if its offset is in force at that instant.
		if offsetAt(r.Second, f.zone) != after {
			r.Second = r.First
		} else if offsetAt(r.First, f.zone) != before {
			r.First = r.Second
		}
	}
	return r, InRange(r.First) && InRange(r.Second)
}

// Wall returns the wall time in a zone at the instant t.
func Wall(t int64, zone *time.Location) int64 { return t + offsetAt(t, zone) }

func offsetAt(t int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(t).In(zone).Zone()
	return int64(seconds) * Second
}

// ErrUnknownZone is LoadZone's one error.
var ErrUnknownZone = errors.New("use a zone's name such as Europe/Paris, or an offset such as +08:00")

// zones caches the zones by name, with nil for a name that is unknown. Names may come from events, so the cache is
// emptied when it reaches maxZones.
var zones = struct {
	sync.RWMutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{}}

const (
	maxZones         = 4096
	maxZoneNameBytes = 64
)

// LoadZone reads a name of the IANA database, or an offset east of UTC such as +08:00 or UTC+8.
// It is safe for concurrent use.
func LoadZone(name string) (*time.Location, error) {
	if len(name) > maxZoneNameBytes {
		return nil, ErrUnknownZone
	}

	zones.RLock()
	zone, known := zones.byName[name]
	zones.RUnlock()
	if !known {
		name = strings.Clone(name)
		zone = findZone(strings.TrimSpace(name))
		zones.Lock()
		if len(zones.byName) >= maxZones {
			clear(zones.byName)
		}
		zones.byName[name] = zone
		zones.Unlock()
	}

	if zone == nil {
		return nil, ErrUnknownZone
	}
	return zone, nil
}

var fixedZone = regexp.MustCompile(`^(?i:UTC|GMT)?([+-])([01]?\d)(?::?([0-5]\d))?$`)

// findZone returns the zone of a name or an offset, or nil if it is unknown.
func findZone(name string) *time.Location {
	switch strings.ToUpper(name) {
	case "UTC", "GMT", "Z":
		return time.UTC
	case "", "LOCAL", "LOCALTIME": // these names would give the host's zone
		return nil
	}
	if parts := fixedZone.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[1] + parts[2])
		minutes, _ := strconv.Atoi(parts[1] + "0" + parts[3])
		return time.FixedZone(name, (hours*60+minutes)*60)
	}
	zone, _ := time.LoadLocation(name) // an error comes with nil
	return zone
}
