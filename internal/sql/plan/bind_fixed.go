package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// fixedSignature describes the arguments of a fixed window: perhaps the time field, and then some lengths. A window
// with lengths takes a zone and an offset by name. After the time field, the offset needs no name.
type fixedSignature struct {
	lengths int
	usage   string
}

var fixedSignatures = map[string]fixedSignature{
	"instant": {
		lengths: 0,
		usage:   "INSTANT takes nothing, or the time field",
	},
	"tumble": {
		lengths: 1,
		usage: "TUMBLE takes a width, perhaps after the time field, and then any zone and offset: " +
			"TUMBLE('1h'), TUMBLE(ts, '1h') or TUMBLE('1d', zone => 'Europe/Paris', offset => '5h')",
	},
	"hop": {
		lengths: 2,
		usage: "HOP takes a slide and a width, perhaps after the time field, and then any zone and offset: " +
			"HOP('1m', '1h'), HOP(ts, '1m', '1h') or HOP('1d', '1w', zone => 'Europe/Paris')",
	},
}

// fixedArguments are the arguments of a fixed window. Those that are left out are nil.
type fixedArguments struct {
	time, zone, offset *parse.Node
	lengths            []*parse.Node
}

// match sorts the arguments of a call, or fails with the usage.
func (f fixedSignature) match(call *parse.Node) (args fixedArguments) {
	firstNamed := slices.IndexFunc(call.Args, isNamedArgument)
	if firstNamed < 0 {
		firstNamed = len(call.Args)
	}
	positional := call.Args[:firstNamed]
	if hasAggregateModifiers(call) || !f.accepts(positional) {
		parse.Fail(call.At, "%s", f.usage)
	}

	if len(positional) > f.lengths {
		args.time = positional[0]
		positional = positional[1:]
	}
	args.lengths = positional[:f.lengths]
	if len(positional) > f.lengths {
		args.offset = positional[f.lengths]
	}

	for _, named := range call.Args[firstNamed:] {
		if !isNamedArgument(named) || f.lengths == 0 {
			parse.Fail(call.At, "%s", f.usage)
		}
		args.set(call, named)
	}
	return args
}

func (f fixedSignature) accepts(positional []*parse.Node) bool {
	if len(positional) == 0 {
		return f.lengths == 0
	}

	first := positional[0]
	mayBeTime := first.Kind != parse.KindLiteral && first.Name != parse.Months
	switch len(positional) {
	case f.lengths:
		return first.Kind != parse.KindName || first.Quoted // a bare name is the time field, so a length is missing
	case f.lengths + 1:
		return mayBeTime
	case f.lengths + 2:
		return mayBeTime && f.lengths > 0
	}
	return false
}

func (a *fixedArguments) set(call, named *parse.Node) {
	place := map[string]**parse.Node{"zone": &a.zone, "offset": &a.offset}[named.Name]
	if place == nil {
		parse.Fail(named.NameAt, "%s has no option %s; it has zone and offset%s",
			strings.ToUpper(call.Name), named.NameAt, suggest.Hint(named.Name, []string{"zone", "offset"}))
	}
	if *place != nil {
		parse.Fail(named.NameAt, "the %s is given twice", named.Name)
	}
	*place = named.Args[0]
}

// bindFixed binds TUMBLE, HOP or INSTANT. It returns the argument that names the time, or nil.
func (b *windowBinder) bindFixed(call *parse.Node) (timeArgument *parse.Node) {
	args := fixedSignatures[call.Name].match(call)
	window := windowspec.Instant
	if len(args.lengths) > 0 {
		window = b.bindLengths(call, args.lengths)
	}
	if args.zone != nil {
		window.Zone = b.bindZone(args.zone)
	}
	if args.offset != nil {
		b.bindOffset(args.offset, &window)
	}

	limit := int64(maxSlides)
	if b.stage.Kind == Analyzing {
		limit = maxSlidesOver
	}
	if slides := int64(window.Width / window.Slide); slides > limit {
		parse.Fail(call.At, "each row would be in %d windows, and the limit here is %d; take a longer slide",
			slides, limit)
	}
	if window.Slide > window.Width {
		b.warn("%s slides by more than its width, so rows between the windows are left out; "+
			"the slide comes first, as in HOP('1m', '1h')", call.At)
	}

	b.stage.Fixed = window
	return args.time
}

// bindLengths binds the slide and the width of a HOP, or the one length of a TUMBLE, which is both.
func (b *windowBinder) bindLengths(call *parse.Node, lengths []*parse.Node) windowspec.Fixed {
	width, isWidthInMonths := b.bindLength(lengths[len(lengths)-1], "the width")
	slide, isSlideInMonths := b.bindLength(lengths[0], "the slide")
	if isWidthInMonths != isSlideInMonths {
		parse.Fail(call.At, "a month has no fixed length, so the slide and the width must both be months, or neither: "+
			"HOP('1 month', '3 months') or HOP('1d', '30d')")
	}

	window := windowspec.Fixed{Slide: slide, Width: width, Months: isWidthInMonths}
	if window.Months {
		window.Zone = time.UTC // as days with no zone are
	}
	return window
}

// bindLength binds a duration or a number of months, above zero. what names the argument in a message.
func (b *windowBinder) bindLength(n *parse.Node, what string) (length time.Duration, isInMonths bool) {
	length, isInMonths, ok := b.signedLength(n)
	if !ok || length <= 0 {
		parse.Fail(n.At, "%s must be a duration above zero and up to 100 years, such as '30m' or INTERVAL '5' MINUTE, "+
			"or whole months, such as '1 month'", what)
	}
	return length, isInMonths
}

// signedLength binds an argument, and reports whether it is a constant duration or number of months, with any sign.
// A month counts as a windowspec.Month.
func (b *windowBinder) signedLength(n *parse.Node) (length time.Duration, isInMonths, ok bool) {
	if n.Kind == parse.KindOperator && n.Name == parse.Months {
		n = n.Args[0]
	}
	text, isNegative := strings.CutPrefix(strings.TrimSpace(durationText(n, b.bindArg)), "-")
	if !isNegative {
		text = strings.TrimPrefix(text, "+")
	}

	months, isInMonths := timetext.ParseMonths(text)
	length = time.Duration(months) * windowspec.Month
	if !isInMonths {
		duration, err := timetext.ParseDuration(text)
		if err != nil {
			return 0, false, false
		}
		length = duration
	}
	if isNegative {
		length = -length
	}
	return length, isInMonths, true
}

func (b *windowBinder) bindZone(n *parse.Node) *time.Location {
	if n.Kind == parse.KindName && n.Quoted {
		parse.Fail(n.At, "a zone takes single quotes; double ones make it a field's name")
	}
	name, _ := b.bindArg(n).Value()
	if name.Kind != value.KindString {
		parse.Fail(n.At, "a window's zone is the same for every row, such as 'Europe/Paris'; "+
			"to go by each row's own zone, group by date(_time, zone)")
	}
	zone, err := timetext.LoadZone(name.Text)
	if err != nil {
		parse.Fail(n.At, "this time zone is unknown; %v", err)
	}
	return zone
}

// bindOffset moves a window. Where it can, it keeps only what is less than a slide, so that equal windows have one
// identity.
func (b *windowBinder) bindOffset(n *parse.Node, window *windowspec.Fixed) {
	offset, isInMonths, ok := b.signedLength(n)
	withinSlide := (offset%window.Slide + window.Slide) % window.Slide
	switch {
	case !ok:
		parse.Fail(n.At, "the offset must be a duration of up to 100 years, such as '5h' or '-30m'; "+
			"a zone needs its name, as in zone => 'Europe/Paris'")
	case isInMonths && !window.Months:
		parse.Fail(n.At, "only windows of months can be moved by months; write a duration, such as '5h'")
	case isInMonths:
		window.MonthOffset = withinSlide
	case window.Months:
		window.Offset = offset
	default:
		window.Offset = withinSlide
	}
}
