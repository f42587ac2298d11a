package parse

import (
	"path"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// JoinUsage shows a join.
const JoinUsage = "JOIN 'products.csv' AS p ON p.sku = sku"

// NoStreamJoins is the message for a join with anything but a table.
const NoStreamJoins = "there is no join of two streams: JOIN takes a file in single quotes, or a compacted topic, " +
	"and no subquery or WITH query. " +
	"To match the events of two streams, read all their topics in SESSIONIZER_INPUT_TOPICS, " +
	"and group them by a key and a window"

const (
	streamFirst = "a table's rows give no results of their own, so there is no RIGHT JOIN or FULL JOIN; " +
		"put the events first, and write LEFT JOIN"
	semiJoinAdvice = "there is no SEMI JOIN; a plain JOIN keeps the same events, since each has one match at most"
	antiJoinAdvice = "there is no ANTI JOIN; write LEFT JOIN, and in WHERE ask that the table's key IS NULL"
)

// refusedJoins are the first words of the joins that other engines have, each with the nearest thing here.
var refusedJoins = []refusal{
	{"RIGHT JOIN", streamFirst},
	{"RIGHT OUTER", streamFirst},
	{"FULL JOIN", streamFirst},
	{"FULL OUTER", streamFirst},
	{"OUTER JOIN", "write LEFT JOIN, which keeps the events that have no match"},
	{"SEMI JOIN", semiJoinAdvice},
	{"LEFT SEMI", semiJoinAdvice},
	{"ANTI JOIN", antiJoinAdvice},
	{"LEFT ANTI", antiJoinAdvice},
	{"NATURAL JOIN", naturalJoinAdvice},
	{"NATURAL LEFT", naturalJoinAdvice},
	{"NATURAL INNER", naturalJoinAdvice},
	{"ASOF JOIN", asOfJoinAdvice},
	{"ASOF LEFT", asOfJoinAdvice},
}

const (
	naturalJoinAdvice = "there is no NATURAL JOIN; name the columns, as in JOIN 'products.csv' USING (sku)"
	asOfJoinAdvice    = "there is no ASOF JOIN; a JOIN with a topic gives each event the row as of its time"
)

// atRefusedJoin reports whether one of the refusedJoins starts at the next token. Before UNNEST its first word is an
// alias, as in FROM events anti JOIN UNNEST(batch) AS e.
func (p *parser) atRefusedJoin() bool {
	const farthestUnnest = 5 // as in natural LEFT OUTER JOIN LATERAL UNNEST
	for ahead := 2; ahead <= farthestUnnest; ahead++ {
		if p.peek(ahead).is("UNNEST") {
			return false
		}
	}
	return p.atRefusal(refusedJoins)
}

// join parses what follows the word JOIN, if that is not UNNEST.
func (p *parser) join() Join {
	p.joins++
	var join Join
	join.Table, join.IsFile = p.joinedTable()

	// Dialects differ on whether the time comes before or after the alias.
	join.AsOf = p.asOf()
	if !p.peek(0).isAny("ON", "USING") {
		join.Alias.Name, join.Alias.At = p.alias()
	}
	if join.AsOf == nil {
		join.AsOf = p.asOf()
	}
	if join.Alias.Name == "" {
		join.Alias = Identifier{Name: defaultAlias(join), At: join.Table.At}
	}

	switch next := p.peek(0); {
	case p.accept("ON"):
		join.On = p.expression()
	case p.accept("USING"):
		join.On = p.using(join.Alias.Name)
	case next.is("WITHIN") || p.previous().is("WITHIN"):
		Fail(join.Table.At, NoStreamJoins)
	default:
		p.unexpected("ON and the join's condition")
	}
	return join
}

// HasFileEnding reports whether a name ends as those of tables' files do. A topic may well be named after Avro.
func HasFileEnding(name string) bool {
	kind := format.KindByEnding(name)
	return kind != format.UnknownFile && kind != format.AvroFile
}

// joinedTable parses the name after JOIN. A name in double quotes is a topic's, unless it looks like a file's.
func (p *parser) joinedTable() (name Identifier, isFile bool) {
	first := p.peek(0)
	if first.is("(") || first.is("LATERAL") || (first.is("STITCH") && p.peek(1).is("(")) {
		Fail(first.at, NoStreamJoins)
	}
	name.Name = p.tableName("a file's name in single quotes, or a topic's name")
	name.At = p.since(first.at)

	isTopicName := record.FitsTopicName(name.Name, record.MaxTopicNameBytes)
	isFile = first.kind == tokenString || first.kind == tokenQuotedName && (!isTopicName || HasFileEnding(name.Name))
	switch {
	case p.peek(0).is("("):
		Fail(name.At, "JOIN takes no function; write a file's name in single quotes, as in "+JoinUsage)
	case name.Name == "":
		Fail(name.At, "the table's name is empty")
	case !isFile && (!isTopicName || p.peek(0).is("/")):
		Fail(name.At, "this cannot be a topic's name; a file's name takes single quotes")
	}
	return name, isFile
}

// defaultAlias returns a file's name without its folder and its endings, or the last part of a topic's name.
func defaultAlias(join Join) string {
	name := join.Table.Name
	if !join.IsFile {
		return name[strings.LastIndexByte(name, '.')+1:]
	}
	stem, _, _ := strings.Cut(path.Base(name), ".")
	return stem
}

// asOf parses FOR SYSTEM_TIME AS OF and its time. It returns nil if they do not come next.
func (p *parser) asOf() *Node {
	if !p.accept("FOR") {
		return nil
	}
	p.expect("SYSTEM_TIME")
	p.expect("AS")
	p.expect("OF")
	return p.expression()
}

// using parses the list after USING, and returns the condition that it stands for.
func (p *parser) using(alias string) (condition *Node) {
	p.expect("(")
	p.commaSeparated(func() {
		isQuoted := p.peek(0).kind == tokenQuotedName
		column := p.identifier()
		ofTable := &Node{Kind: KindName, At: column.At, Path: format.Path{{Name: alias}, {Name: column.Name}}}
		ofEvent := &Node{Kind: KindName, At: column.At, Path: format.Path{{Name: column.Name}}, Quoted: isQuoted}
		ofEvent.IsInUsing = true

		equality := p.operator(column.At, "=", ofTable, ofEvent)
		if condition != nil {
			equality = p.operator(condition.At, "AND", condition, equality)
		}
		condition = equality
	})
	p.expect(")")
	return condition
}
