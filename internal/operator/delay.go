package operator

import "time"

// delayed runs an operator with no lateness on W − L. It then takes the same
// events as with lateness, and emits each window once, when that expires.
type delayed struct {
	Operator
	by         int64
	events     Events
	watermarks []int64
}

// Delay returns an operator that holds another back by the lateness.
func Delay(o Operator, lateness time.Duration) Operator {
	if lateness == 0 {
		return o
	}
	return &delayed{Operator: o, by: lateness.Microseconds()}
}

func (d *delayed) Watermark() int64 { return Shift(d.Operator.Watermark(), d.by) }

func (d *delayed) Horizon() Horizon { return d.Operator.Horizon().Shift(d.by) }

func (d *delayed) Raise(watermark int64) { d.Operator.Raise(Shift(watermark, -d.by)) }

func (d *delayed) Apply(in *Events, out *Output) int {
	d.watermarks = d.watermarks[:0]
	for _, watermark := range in.Watermarks {
		d.watermarks = append(d.watermarks, Shift(watermark, -d.by))
	}
	d.events = *in
	d.events.Watermarks = d.watermarks
	rows := d.Operator.Apply(&d.events, out)
	for i := range out.Late {
		out.Late[i].Since += d.by
		out.Late[i].Watermark += d.by
	}
	return rows
}
