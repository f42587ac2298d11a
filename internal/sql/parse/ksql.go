package parse

import (
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Emission is what a query of ksqlDB's says about when its windows come out. The zero Emission leaves that to the
// settings.
type Emission struct {
	// Final and Changes mean EMIT FINAL and EMIT CHANGES. At is that clause, if there is one. RisingWave writes the
	// first as EMIT ON WINDOW CLOSE.
	Final, Changes bool
	At             Span
	// Grace is the GRACE PERIOD, or nil.
	Grace *time.Duration
}

const ksqlWindowUsage = "WINDOW SESSION (30 MINUTES), WINDOW TUMBLING (SIZE 1 HOUR) or " +
	"WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 5 MINUTES)"

func (p *parser) atKSQLWindow() bool {
	return p.peek(0).is("WINDOW") && p.peek(1).isAny("SESSION", "TUMBLING", "HOPPING") && p.peek(2).is("(")
}

// ksqlWindow parses ksqlDB's WINDOW clause, and returns the call that opens the same window. It returns nil if no such
// clause comes next.
func (p *parser) ksqlWindow() *Node {
	if !p.atKSQLWindow() {
		return nil
	}
	start := p.take().at
	kind := p.take()
	p.expect("(")

	call := Node{Kind: KindCall, NameAt: kind.at}
	switch kind.upper() {
	case "SESSION":
		call.Name = "session"
		call.Args = []*Node{p.ksqlDuration()}
	case "TUMBLING":
		p.expect("SIZE")
		call.Name = "tumble"
		call.Args = []*Node{p.ksqlDuration()}
	default:
		p.expect("SIZE")
		width := p.ksqlDuration()
		if !p.accept(",", "ADVANCE", "BY") {
			p.unexpected("a comma and ADVANCE BY")
		}
		call.Name = "hop"
		call.Args = []*Node{p.ksqlDuration(), width}
	}

	for p.accept(",") {
		p.ksqlWindowOption()
	}
	p.expect(")")
	call.At = p.since(start)
	return NewNode(call)
}

func (p *parser) ksqlWindowOption() {
	start := p.peek(0).at
	switch {
	case p.accept("RETENTION"):
		p.ksqlDuration()
		p.warnings = append(p.warnings, "RETENTION has no effect; results stay as long as the output topic keeps them")
	case p.accept("GRACE", "PERIOD"):
		grace := time.Duration(p.ksqlDuration().Literal.Bits) * time.Microsecond
		if p.emission.Grace != nil {
			Fail(p.since(start), "a query has one GRACE PERIOD")
		}
		p.emission.Grace = &grace
	default:
		p.unexpected("RETENTION or GRACE PERIOD")
	}
}

// ksqlDuration parses a duration such as 30 MINUTES.
func (p *parser) ksqlDuration() *Node {
	count := p.take()
	if count.kind != tokenNumber || !isTimeUnit(p.peek(0)) {
		Fail(count.at, "expected a number and a unit, as in "+ksqlWindowUsage)
	}
	duration, err := timetext.ParseDuration(count.text + p.take().text)
	if err != nil {
		Fail(p.since(count.at), "%v", err)
	}
	return NewLiteral(p.since(count.at), value.Interval(duration.Microseconds()))
}

// applyKSQLWindow groups a SELECT by the window of its WINDOW clause, and gives ksqlDB's names their meanings.
func applyKSQLWindow(s *Select, window *Node) {
	if len(s.GroupBy) == 0 && !s.GroupByAll {
		Fail(window.At, "this window needs a GROUP BY; for one group of all events, write GROUP BY TUMBLE('1h') instead")
	}
	s.Replace(func(n *Node) *Node {
		switch ksqlName(s, n) {
		case "WINDOWSTART":
			return epochMillis(WindowBound(n.At, window, "start"))
		case "WINDOWEND":
			end := WindowBound(n.At, window, "end")
			if window.Calls("session") { // in ksqlDB a session ends at its last event
				end = Minus(end, window.Args[0])
			}
			return epochMillis(end)
		}
		return nil
	})
	replaceKSQLColumns(s)
	s.GroupBy = append(s.GroupBy, window)
}

// replaceKSQLColumns gives their meanings to the columns that every row has in ksqlDB.
func replaceKSQLColumns(s *Select) {
	s.Replace(func(n *Node) *Node {
		switch ksqlName(s, n) {
		case "ROWTIME":
			return epochMillis(NewName(n.At, "_time"))
		case "ROWPARTITION":
			return NewName(n.At, "_partition")
		case "ROWOFFSET":
			return NewName(n.At, "_offset")
		}
		return nil
	})
}

// ksqlName returns the name of a column of FROM as ksqlDB reads it, which is in upper case unless it is in quotes.
func ksqlName(s *Select, n *Node) string {
	if n.Quoted {
		return s.ColumnName(n)
	}
	return strings.ToUpper(s.ColumnName(n))
}

func epochMillis(t *Node) *Node {
	return NewNode(Node{Kind: KindCall, At: t.At, Name: "epoch_ms", NameAt: t.At, Args: []*Node{t}})
}

func (p *parser) atEmit() bool {
	isRisingWaves := p.peek(1).is("ON") && p.peek(2).is("WINDOW") && p.peek(3).is("CLOSE")
	return p.peek(0).is("EMIT") && (p.peek(1).isAny("FINAL", "CHANGES") || isRisingWaves)
}

// emit parses EMIT FINAL, EMIT CHANGES or EMIT ON WINDOW CLOSE at the end of a SELECT, if any of them comes next.
func (p *parser) emit(s *Select) {
	if !p.atEmit() {
		return
	}
	start := p.take().at
	isKSQL := !p.accept("ON", "WINDOW", "CLOSE")
	if isKSQL {
		p.emission.Changes = p.take().is("CHANGES")
		replaceKSQLColumns(s)
	}
	p.emission.Final = !p.emission.Changes
	p.emission.At = p.since(start)
	if p.depth > 0 {
		Fail(p.emission.At, "EMIT ends the whole query; a subquery's windows always come out once")
	}
}
