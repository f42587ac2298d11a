package config

import "time"

// querySettings say what is computed, and what becomes of the results and of bad records.
type querySettings struct {
	Key         string           `envconfig:"SESSIONIZER_KEY" unset:"the Kafka record's key" desc:"The path of the field to sessionize by, or several paths with commas between them."`
	Gap         positiveDuration `envconfig:"SESSIONIZER_GAP" default:"30m" desc:"The time without events that ends a session."`
	SQL         string           `envconfig:"SESSIONIZER_QUERY" desc:"A query in SQL, which takes the place of 'KEY' and 'GAP'. It is an error to set either of those as well." see:"[SQL](sql.md)"`
	File        string           `envconfig:"SESSIONIZER_QUERY_FILE" desc:"A file that holds the query, in place of 'QUERY'."`
	DedupBy     string           `envconfig:"SESSIONIZER_DEDUP_BY" desc:"The id of an event: a field, an expression, or several with commas between them. An event is skipped if its key has already had an event with that id." see:"[duplicates](formats.md#duplicates)"`
	DedupWindow positiveDuration `envconfig:"SESSIONIZER_DEDUP_WINDOW" default:"1h" desc:"How close in event time two events with one id must be to count as duplicates."`
	ForgetWhen  string           `envconfig:"SESSIONIZER_FORGET_WHEN" desc:"A condition. An event that meets it erases all that is held for its key." see:"[erasing a key](operating.md#erasing-a-key)"`
	BadData     BadData          `envconfig:"SESSIONIZER_BAD_DATA" default:"dead-letter" desc:"What becomes of a bad record: 'dead-letter', 'drop' or 'fail'. With 'fail', the service commits everything before the record and exits with status 1."`
	OutputMode  outputMode       `envconfig:"SESSIONIZER_OUTPUT_MODE" default:"append" desc:"How results are written: 'append' or 'upsert'. With 'upsert', the Kafka key is the result's '_id', and each replaced '_id' gets a tombstone, so the results must have an '_id'."`
}

// Query is what the user has asked to compute, before it is parsed. At most one of SQL and File is set, and if
// neither is, Key and Gap stand for a query.
type Query struct {
	SQL  string
	File string // the path of a file that holds the SQL
	Key  string // empty for the Kafka record's key
	Gap  time.Duration

	DedupBy     string // empty if duplicates are not skipped
	DedupWindow time.Duration

	ForgetWhen string // empty if no event erases its key
}

// exclusiveQuerySettings lists the pairs of settings that must not both be set.
var exclusiveQuerySettings = [][2]string{
	{"QUERY", "QUERY_FILE"},
	{"QUERY", "KEY"},
	{"QUERY", "GAP"},
	{"QUERY_FILE", "KEY"},
	{"QUERY_FILE", "GAP"},
}

func (s *querySettings) apply(cfg *Config, report *Report) {
	cfg.Query = Query{
		SQL:         s.SQL,
		File:        s.File,
		Key:         s.Key,
		Gap:         time.Duration(s.Gap),
		DedupBy:     s.DedupBy,
		DedupWindow: time.Duration(s.DedupWindow),
		ForgetWhen:  s.ForgetWhen,
	}
	cfg.BadData = s.BadData
	cfg.Upsert = s.OutputMode == upsertMode

	for _, pair := range exclusiveQuerySettings {
		if report.IsSet(pair[0]) && report.IsSet(pair[1]) {
			report.rejectWith(pair[0], Errorf("and %s%s are both set, but a query names its own key and gap "+
				"and comes from one place; unset one", Prefix, pair[1]))
		}
	}
	if report.IsSet("DEDUP_WINDOW") && s.DedupBy == "" {
		report.Warnf("SESSIONIZER_DEDUP_WINDOW does nothing without SESSIONIZER_DEDUP_BY")
	}
}

// BadData is the policy for records that cannot be used.
type BadData string

// The policies.
const (
	BadDataDeadLetter BadData = "dead-letter"
	BadDataDrop       BadData = "drop"
	BadDataFail       BadData = "fail"
)

// Decode implements envconfig.Decoder.
func (b *BadData) Decode(text string) error {
	return choose(b, text, BadDataDeadLetter, BadDataDrop, BadDataFail)
}

// outputMode says whether a result that replaces another is appended, or overwrites it by key.
type outputMode string

const (
	appendMode outputMode = "append"
	upsertMode outputMode = "upsert"
)

func (m *outputMode) Decode(text string) error { return choose(m, text, appendMode, upsertMode) }
