package parse

import (
	"slices"
	"strings"
)

// windowFunction describes one of Flink's table functions that put rows in windows.
type windowFunction struct {
	// parameters are in their order. All but the offset are required.
	parameters []string
	usage      string
}

var windowFunctions = map[string]windowFunction{
	"tumble": {
		parameters: []string{"data", "timecol", "size", "offset"},
		usage:      "TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' HOUR)",
	},
	"hop": {
		parameters: []string{"data", "timecol", "slide", "size", "offset"},
		usage:      "HOP(TABLE clicks, DESCRIPTOR(ts), INTERVAL '5' MINUTE, INTERVAL '1' HOUR)",
	},
	"session": {
		parameters: []string{"data", "timecol", "gap"},
		usage:      "SESSION(TABLE clicks PARTITION BY user_id, DESCRIPTOR(ts), INTERVAL '30' MINUTE)",
	},
}

// NoCumulate is the message for Flink's CUMULATE.
const NoCumulate = "there is no CUMULATE; for a window's results so far, write TUMBLE with the whole size, " +
	"and set SESSIONIZER_EARLY_INTERVAL"

// atWindowFunction reports whether one of Flink's window functions comes next, with or without TABLE( ) around it.
func (p *parser) atWindowFunction() bool {
	return p.peek(0).isAny("TABLE", "TUMBLE", "HOP", "SESSION", "CUMULATE") && p.peek(1).is("(")
}

// fromWindowFunction parses one of Flink's window functions, and any alias, into s.
func (p *parser) fromWindowFunction(s *Select) {
	p.compound = true
	isWrapped := p.accept("TABLE", "(")
	name := p.take()
	function, known := windowFunctions[strings.ToLower(name.text)]
	switch {
	case name.is("CUMULATE"):
		Fail(name.at, NoCumulate)
	case !known:
		Fail(name.at, "TABLE( ) takes SESSION, TUMBLE or HOP, as in TABLE(%s)", windowFunctions["session"].usage)
	}

	w := &windowFunctionParser{parser: p, function: function, query: s, given: map[string]*Node{}}
	p.expect("(")
	p.commaSeparated(w.argument)
	if !p.accept(")") {
		p.unexpected("a comma or )")
	}
	call := w.call(name)
	if len(w.keys) > 0 && !call.Calls("session") {
		Fail(w.keys[0].At, "only SESSION takes PARTITION BY; put the keys of %s in GROUP BY", name.upper())
	}
	s.FromWindow = &Window{At: call.At, PartitionBy: append(w.keys, call)}

	if isWrapped {
		p.expect(")")
	}
	s.TableAlias, _ = p.alias()
}

// windowFunctionParser parses the arguments of a windowFunction.
type windowFunctionParser struct {
	*parser
	function windowFunction
	query    *Select

	given   map[string]*Node // by parameter; the data has a nil Node
	keys    []*Node
	options []*Node // the named arguments that only our windows have, such as zone
}

func (w *windowFunctionParser) argument() {
	parameters := w.function.parameters
	first := w.peek(0)
	isNamed := w.peek(1).is("=>")
	parameter := strings.ToLower(first.text)
	switch {
	case isNamed && !slices.Contains(parameters, parameter):
		w.options = append(w.options, w.parser.argument())
		return
	case isNamed:
		w.next += 2
	case len(w.given) == len(parameters):
		w.failUsage(first.at, "this argument is one too many")
	default:
		parameter = parameters[len(w.given)]
	}

	if _, isGiven := w.given[parameter]; isGiven {
		w.failUsage(first.at, strings.ToUpper(parameter)+" is given twice")
	}
	switch parameter {
	case "data":
		w.data()
		w.given[parameter] = nil
	case "timecol":
		w.given[parameter] = w.descriptor()
	default:
		w.given[parameter] = w.expression()
	}
}

// data parses the rows that the function reads, and any PARTITION BY. RisingWave leaves out the word TABLE.
func (w *windowFunctionParser) data() {
	hasTable := w.accept("TABLE")
	switch {
	case w.peek(0).is("(") && w.peek(1).isAny("SELECT", "WITH"):
		w.query.Subquery = w.subquery()
	case !hasTable && !w.peek(0).isName():
		w.failUsage(w.peek(0).at, "the first argument is TABLE and a name, or a subquery in parentheses")
	case w.accept("("):
		w.query.Table = w.inputName()
		w.expect(")")
	default:
		w.query.Table = w.inputName()
	}

	if !w.accept("PARTITION", "BY") {
		return
	}
	if w.accept("(") {
		w.commaSeparated(w.key)
		w.expect(")")
		return
	}
	w.key()
	for w.peek(0).is(",") && !w.peek(2).isAny("(", "=>") {
		w.take()
		w.key()
	}
}

func (w *windowFunctionParser) key() {
	w.checkListLength(len(w.keys), MaxKeys, "keys in a PARTITION BY")
	w.keys = append(w.keys, w.column())
}

// descriptor parses DESCRIPTOR(column), or the column alone as in RisingWave. Confluent's Flink has the Kafka record's
// timestamp as $rowtime.
func (w *windowFunctionParser) descriptor() *Node {
	if w.peek(0).isName() && w.peek(1).isAny(",", ".") {
		return w.column()
	}
	if !w.accept("DESCRIPTOR", "(") {
		w.failUsage(w.peek(0).at, "expected DESCRIPTOR and the time field")
	}
	column := w.column()
	w.expect(")")
	if name, _ := column.SimpleName(); name == "$rowtime" {
		return NewName(column.At, "_kafka_time")
	}
	return column
}

func (w *windowFunctionParser) column() *Node {
	n := w.expression()
	if n.Kind != KindName {
		Fail(n.At, "only a column's name stands here; compute the value in a subquery")
	}
	return n
}

// call returns the call that opens the same window in GROUP BY.
func (w *windowFunctionParser) call(name token) *Node {
	call := Node{Kind: KindCall, At: w.since(name.at), Name: strings.ToLower(name.text), NameAt: name.at}
	for _, parameter := range w.function.parameters {
		argument, isGiven := w.given[parameter]
		if !isGiven && parameter != "offset" {
			w.failUsage(call.At, strings.ToUpper(parameter)+" is missing")
		}
		if argument != nil {
			call.Args = append(call.Args, argument)
		}
	}
	call.Args = append(call.Args, w.options...)
	return NewNode(call)
}

func (w *windowFunctionParser) failUsage(at Span, mistake string) {
	Fail(at, "%s; write it as in %s", mistake, w.function.usage)
}
