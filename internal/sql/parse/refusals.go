package parse

import (
	"slices"
	"strings"
)

// What other engines have and we lack is refused by name, with the nearest thing that we have.

// refusal is the first tokens of something that is refused, with spaces between them, and the message.
type refusal struct{ phrase, advice string }

// findRefusal returns the first refusal whose phrase comes next, and the phrase's words in the text.
func (p *parser) findRefusal(refusals []refusal) (advice string, at Span) {
	start := p.next
	for _, r := range refusals {
		if p.acceptAny(r.phrase) {
			at = p.since(p.tokens[start].at)
			p.next = start
			return r.advice, at
		}
	}
	return "", Span{}
}

func (p *parser) atRefusal(refusals []refusal) bool {
	advice, _ := p.findRefusal(refusals)
	return advice != ""
}

// refuse fails if the phrase of any refusal comes next.
func (p *parser) refuse(refusals []refusal) {
	if advice, at := p.findRefusal(refusals); advice != "" {
		Fail(at, "%s", advice)
	}
}

// refusalsOf gives one message to several phrases, which commas separate.
func refusalsOf(phrases, advice string) (refusals []refusal) {
	for phrase := range strings.SplitSeq(phrases, ",") {
		refusals = append(refusals, refusal{phrase: phrase, advice: advice})
	}
	return refusals
}

// statementAdvice has the nearest thing to each statement but SELECT, by its first word.
var statementAdvice = map[string]string{
	"INSERT": "settings such as SESSIONIZER_OUTPUT_TOPIC say where results go, so leave out INSERT INTO, " +
		"and keep the SELECT after it",
	"CREATE": "keep only the SELECT. SESSIONIZER_INPUT_TOPICS, SESSIONIZER_OUTPUT_TOPIC and SESSIONIZER_FORMAT " +
		"take the place of tables and streams, SESSIONIZER_TIME of WATERMARK FOR, WITH of a view, " +
		"and SESSIONIZER_UDFS of a function",
	"SET":      "settings are environment variables, which sessionizer help lists",
	"USE":      "SESSIONIZER_INPUT_TOPICS says what it reads, whatever FROM names",
	"EXECUTE":  severalQueries,
	"BEGIN":    severalQueries,
	"EXPLAIN":  "sessionizer check prints its plan",
	"DESCRIBE": "sessionizer check prints its columns",
	"SHOW":     "sessionizer check --connect shows the topics",
	"PRINT":    "to see a topic's events, give sessionizer preview the query SELECT * FROM events",
	"DROP":     "sessionizer reset drops a group's state",
	"ALTER":    "change the SELECT, and restart",
	"DELETE":   "SESSIONIZER_FORGET_WHEN erases a key",
	"UPDATE":   upsertAdvice,
	"MERGE":    upsertAdvice,
}

const (
	severalQueries = "give each query a SESSIONIZER_GROUP of its own"
	upsertAdvice   = "with SESSIONIZER_OUTPUT_MODE=upsert, a result replaces the one that has its _id"
)

// refuseOtherStatements fails if any statement but SELECT starts at the next token.
func (p *parser) refuseOtherStatements() {
	first := p.peek(0)
	if advice := statementAdvice[first.upper()]; advice != "" && first.kind == tokenWord {
		Fail(first.at, "a query is one SELECT, with no %s; %s", first.upper(), advice)
	}
	if first.is("{") && p.peek(1).isAny("{", "%") {
		Fail(first.at, noTemplates)
	}
}

const (
	misplacedJoin = "a join belongs to FROM, before WHERE, as in FROM events LEFT JOIN plans AS p ON p._key = user_id"
	topNAdvice    = "for the top of each window, write " +
		"QUALIFY row_number() OVER (PARTITION BY window ORDER BY n DESC) <= 10"
	noTemplates = "this is a template, as dbt has; give the SQL that it compiles to"

	// NoGroupingSets is the message for GROUPING SETS, ROLLUP and CUBE.
	NoGroupingSets = "there is no GROUPING SETS, ROLLUP or CUBE; run a query for each set of keys, " +
		"or count the parts side by side, as in count(*) FILTER (WHERE os = 'ios')"
)

// refusedClauses can follow a table or end a SELECT in other engines. A word that may be an alias is refused only with
// the token after it.
var refusedClauses = slices.Concat(
	refusalsOf("JOIN,LEFT,RIGHT,INNER,FULL,CROSS", misplacedJoin),
	refusalsOf("ORDER,SORT BY", "a stream never ends, so its results cannot be sorted, and a query has no ORDER BY; "+
		topNAdvice),
	refusalsOf("LIMIT,FETCH FIRST,FETCH NEXT", "a stream never ends, so LIMIT has no meaning; "+topNAdvice),
	refusalsOf("UNION", "there is no UNION; a query reads one stream, which has the events of all "+
		"SESSIONIZER_INPUT_TOPICS, and _topic tells them apart"),
	refusalsOf("INTERSECT SELECT,INTERSECT ALL,INTERSECT DISTINCT,INTERSECT ( SELECT,"+
		"EXCEPT SELECT,EXCEPT ALL,EXCEPT DISTINCT,EXCEPT ( SELECT,MINUS SELECT",
		"there is no INTERSECT or EXCEPT; group by a key and a window, and write a condition such as "+
			"HAVING bool_or(type = 'cart') AND NOT bool_or(type = 'purchase')"),
	refusalsOf("MATCH_RECOGNIZE (", "there is no MATCH_RECOGNIZE; funnel(a, b, within => '1h') finds steps in order, "+
		"lag and lead compare an event with its neighbours, and start_when and end_when cut a SESSION at an event"),
	refusalsOf("LATERAL VIEW", "there is no LATERAL VIEW; for explode(items), write FROM events, UNNEST(items) AS item"),
	refusalsOf("PIVOT (,UNPIVOT (", "there is no PIVOT or UNPIVOT; write a column for each value, "+
		"as in count(*) FILTER (WHERE type = 'view') AS views, or histogram(type)"),
	refusalsOf("TABLESAMPLE (,TABLESAMPLE BERNOULLI,TABLESAMPLE SYSTEM,USING SAMPLE",
		"there is no TABLESAMPLE; to keep one key in 16, write WHERE md5(user_id) LIKE '0%'"),
	refusalsOf("PARTITION BY,DISTRIBUTE BY,CLUSTER BY", "a query has no PARTITION BY, DISTRIBUTE BY or CLUSTER BY; "+
		"a result's Kafka key is the key of GROUP BY, or else that of its event"),
	refusalsOf("WITH ROLLUP,WITH CUBE,GROUPING SETS", NoGroupingSets),
	refusalsOf("EMIT AFTER,EMIT STREAM,EMIT PERIODIC",
		"EMIT takes FINAL, CHANGES or ON WINDOW CLOSE; with no EMIT, a window comes out when it closes, "+
			"and SESSIONIZER_EARLY_INTERVAL adds earlier results"),
)

// refusedSources can follow FROM, or a comma or JOIN there, in other engines.
var refusedSources = slices.Concat(
	refusalsOf("VALUES (", "there is no VALUES; put the rows in a file for sessionizer replay, "+
		"or in a test for sessionizer test"),
	refusalsOf("LATERAL TABLE", "there is no LATERAL TABLE; for a row from each element of an array, "+
		"write FROM events, UNNEST(items) AS item"),
	refusalsOf("{ {", noTemplates),
)
