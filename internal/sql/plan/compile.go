package plan

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// Source is what the user asks for: a query, or else the shorthand of KEY and GAP.
type Source struct {
	Query parse.Text // empty for the shorthand
	Key   parse.Text // empty for the Kafka record's key
	Gap   time.Duration

	Time parse.Text // empty for the Kafka record's timestamp
	// Times is TIME_FORMAT, in TIME_ZONE.
	Times timetext.Format
	// DedupBy is an event's id. It is empty if duplicates are kept.
	DedupBy parse.Text

	Input format.Input
	// EncodesKey means that the output has its own format for keys, so that a record's key is not passed on as it is.
	EncodesKey bool
	// Functions are the user's own functions. IsBuiltIn must be false for each name.
	Functions []*expr.External
}

// Compile plans a query. A mistake in the query or in a setting is a *parse.Error.
func Compile(source Source) (plan *Plan, err error) {
	defer parse.Catch(&err)
	syntax, err := parseSource(&source)
	if err != nil {
		return nil, err
	}
	parse.Walk(syntax.expressions(), checkModifiers)

	b := newBinder(&source, syntax)
	if !source.Times.IsAuto() {
		// TIME_FORMAT applies wherever the query reads the time field, but a window may name that field after WHERE
		// has read it. So the query is bound twice: once to find the field, and once knowing it.
		firstPass := newBinder(&source, syntax)
		firstPass.bindQuery(syntax.Select, nil)
		b.timeFields = firstPass.findTimeFields()
	}
	return b.compile(), nil
}

// parsedSource holds the syntax trees of a Source.
type parsedSource struct {
	parse.Statement
	timeSetting *parse.Node   // TIME, or nil
	dedupBy     []*parse.Node // DEDUP_BY
}

func parseSource(source *Source) (parsedSource, error) {
	var parsed parsedSource
	var err error
	if source.Query.SQL != "" {
		parsed.Statement, err = parse.Query(&source.Query)
	} else {
		parsed.Select, err = expandShorthand(&source.Key, source.Gap)
	}
	if err != nil {
		return parsed, err
	}

	if source.Time.SQL != "" {
		parsed.timeSetting, err = parse.EventTime(&source.Time)
		if err != nil {
			return parsed, err
		}
	}
	if source.DedupBy.SQL != "" {
		parsed.dedupBy, err = parse.EventID(&source.DedupBy)
	}
	return parsed, err
}

func (p parsedSource) expressions() []*parse.Node {
	nodes := p.Select.Expressions()
	if p.timeSetting != nil {
		nodes = append(nodes, p.timeSetting)
	}
	return append(nodes, p.dedupBy...)
}

// expandShorthand returns the query that KEY and GAP stand for:
//
//	SELECT <KEY>, count(*) AS events FROM events GROUP BY <KEY>, SESSION(<GAP>)
func expandShorthand(key *parse.Text, gap time.Duration) (*parse.Select, error) {
	at := parse.Span{Text: key}
	query := &parse.Select{At: at}

	if key.SQL == "" {
		recordKey := &parse.Node{Kind: parse.KindName, At: at, Path: format.Path{{Name: "_key"}}}
		query.Items = []parse.SelectItem{{Node: recordKey, Alias: "key", AliasAt: at}}
	} else {
		fields, err := parse.KeyFields(key)
		if err != nil {
			return nil, err
		}
		for _, field := range fields {
			query.Items = append(query.Items, parse.SelectItem{Node: field})
		}
	}
	for _, item := range query.Items {
		query.GroupBy = append(query.GroupBy, item.Node)
	}

	count := &parse.Node{Kind: parse.KindCall, At: at, Name: "count"}
	query.Items = append(query.Items, parse.SelectItem{Node: count, Alias: "events", AliasAt: at})

	session := &parse.Node{Kind: parse.KindCall, At: at, Name: "session"}
	session.Args = []*parse.Node{parse.NewLiteral(at, value.Interval(gap.Microseconds()))}
	query.GroupBy = append(query.GroupBy, session)
	return query, nil
}
