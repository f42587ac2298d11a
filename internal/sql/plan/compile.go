package plan

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// Request is what the user asks for: a query, or else the shorthand of KEY and GAP.
type Request struct {
	Query parse.Text // empty for the shorthand
	Key   parse.Text // empty for the Kafka record's key
	Gap   time.Duration

	Time parse.Text // empty for the Kafka record's timestamp
	// Times is TIME_FORMAT, in TIME_ZONE.
	Times timetext.Format
	// DedupBy is an event's id. It is empty if duplicates are kept.
	DedupBy parse.Text
	// ForgetWhen is the condition of the events that erase their key. It is empty if none does.
	ForgetWhen parse.Text

	Input format.Input
	// EncodesKey means that the output has its own format for keys, so that a record's key is not passed on as it is.
	EncodesKey bool
	// Functions are the user's own functions. IsBuiltIn must be false for each name.
	Functions []*expr.External
}

// Compile plans a query. A mistake in the query or in a setting is a *parse.Error.
func Compile(request Request) (plan *Plan, err error) {
	defer parse.Catch(&err)
	syntax, err := parseRequest(&request)
	if err != nil {
		return nil, err
	}
	parse.Walk(syntax.expressions(), checkModifiers)

	b := newBinder(&request, syntax)
	parse.Walk(syntax.expressions(), b.markUserCall)
	b.translate(syntax.Select)
	parse.Walk(syntax.expressions(), refuseForeignFunction)
	if !request.Times.IsAuto() || syntax.Joins > 1 {
		// TIME_FORMAT applies wherever the query reads the time field, but a window may name that field after WHERE
		// has read it. Likewise a later join can change how an earlier one is spelled. So the query is bound twice:
		// once to find these things, and once knowing them.
		firstPass := newBinder(&request, syntax)
		firstPass.bindQuery(syntax.Select, nil)
		b.labelled = firstPass.labelled
		if !request.Times.IsAuto() {
			b.timeFields = firstPass.findTimeFields()
		}
	}
	return b.compile(), nil
}

// parsedRequest holds the syntax trees of a Request.
type parsedRequest struct {
	parse.Statement
	timeSetting *parse.Node   // TIME, or nil
	dedupBy     []*parse.Node // DEDUP_BY
	forgetWhen  *parse.Node   // FORGET_WHEN, or nil
}

func parseRequest(request *Request) (parsedRequest, error) {
	var parsed parsedRequest
	var err error
	if request.Query.SQL != "" {
		parsed.Statement, err = parse.Query(&request.Query)
	} else {
		parsed.Select, err = expandShorthand(&request.Key, request.Gap)
	}
	if err != nil {
		return parsed, err
	}

	if request.Time.SQL != "" {
		parsed.timeSetting, err = parse.EventTime(&request.Time)
		if err != nil {
			return parsed, err
		}
	}
	if request.ForgetWhen.SQL != "" {
		parsed.forgetWhen, err = parse.Condition(&request.ForgetWhen)
		if err != nil {
			return parsed, err
		}
	}
	if request.DedupBy.SQL != "" {
		parsed.dedupBy, err = parse.EventID(&request.DedupBy)
	}
	return parsed, err
}

func (p parsedRequest) expressions() []*parse.Node {
	nodes := p.Select.Expressions()
	if p.timeSetting != nil {
		nodes = append(nodes, p.timeSetting)
	}
	if p.forgetWhen != nil {
		nodes = append(nodes, p.forgetWhen)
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
