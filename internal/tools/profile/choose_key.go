package profile

import (
	"fmt"
	"math"

	"github.com/sessionizer/sessionizer/internal/config"
)

// chooseKey ranks the fields that a query can read beside the chosen time, and takes the likeliest or the one that the
// user has named.
func (p *Profile) chooseKey(options Options) error {
	time := p.time.field
	for _, f := range p.survey.fields {
		isBesideTime := f.array == nil || f.array == time.array
		isOfTimes := f == time || f.isHalfOf(time) || holdsTimes(f) || f.values.isMostly(f.times.dates)
		if isBesideTime && f.values.count > 0 && !isOfTimes {
			p.keys = append(p.keys, p.survey.judgeKey(f))
		}
	}
	rank(p.keys)

	if options.Key != "" {
		f, err := p.survey.find(options.Key, "--key")
		if err != nil {
			return err
		}
		if f.clock != nil {
			return config.Errorf("--key: %s is a date and a time of day; name one field", f.label())
		}
		if f.array != nil && time.array != nil && f.array != time.array {
			return config.Errorf("the key %s and the time %s are in different arrays", f.label(), time.label())
		}
		named := candidate{field: f, score: 1, reasons: []string{describeValues(&f.values)}}
		p.keys = withNamed(p.keys, named, "--key")
	}

	if len(p.keys) == 0 || p.keys[0].score == 0 {
		return fmt.Errorf("no field looks like a key, whose value repeats in the events of one person or device; "+
			"%s. --key FIELD names the key", p.survey.listFields())
	}
	p.key = &p.keys[0]
	return nil
}

func (s *survey) judgeKey(f *field) candidate {
	values := &f.values
	name := keyHint(f)
	isWellNamed := name.weight >= strongKeyWeight
	isNamedAsID := idWords.has(f.ownWords().last())
	distinct := float64(values.distinct())
	uniqueness := distinct / float64(values.count)

	switch {
	case values.isMostly(values.flagsAndLists):
		return ruledOut(f, "flags or lists")
	case values.isMostly(values.fractions) && !isNamedAsID: // Google Analytics has ids such as 48151623.1772359200
		return ruledOut(f, "numbers with fractions")
	case uniqueness == 1 && !values.isEstimated():
		return ruledOut(f, "no value repeats")
	case uniqueness > 0.85 && !isWellNamed: // an event's id repeats too, where clients retry
		return ruledOut(f, "its values hardly repeat")
	case distinct == 1 && !isWellNamed:
		return ruledOut(f, "always the same")
	case name.weight == 0:
		return ruledOut(f, name.reason)
	}

	c := candidate{field: f, score: 1}
	c.weigh(name.weight, name.reason)
	// A key has many values, as far as the number of events allows.
	many := min(math.Sqrt(float64(values.count)), 1000)
	c.weigh(min(1, math.Pow(math.Log1p(distinct)/math.Log1p(many), 2)), describeValues(values))
	share := s.share(f, values.count)
	c.weigh(share, presence(share))

	burstiness := values.burstiness()
	c.weigh(1+burstiness/2, "")
	if burstiness > 0.5 {
		c.weigh(1, "in bursts")
	}
	if uniqueness > 0.85 {
		c.weigh(0.3, "few repeat")
	}
	if values.isMostly(values.phrases) && !isWellNamed {
		c.weigh(0.4, "phrases or paths")
	}
	return c
}

// describeValues says how many different values a field has. An estimate keeps two digits.
func describeValues(values *valueTally) string {
	distinct := values.distinct()
	if !values.isEstimated() {
		return counted(distinct, "value")
	}
	unit := math.Pow(10, math.Floor(math.Log10(float64(distinct)))-1)
	return "about " + counted(int64(math.Round(float64(distinct)/unit)*unit), "value")
}
