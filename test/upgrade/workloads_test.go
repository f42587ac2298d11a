//go:build unix

package upgrade

// workload is a query that keeps one kind of state, with the input that exercises the state.
type workload struct {
	name     string
	query    string
	settings []string

	// exchanges is the number of shuffles between stages, which the direct path has too.
	exchanges int
	// holdingTiers is the number of tiers that hold windows between commits, if that is more than one.
	holdingTiers int
	// running says that the query is a running aggregate, which emits at each commit.
	running bool
	// stragglers adds events that are behind the watermark but within the allowed lateness.
	stragglers bool
	// duplicates repeats some records later in the input.
	duplicates bool
}

// aggregates has every kind of accumulator, except floating-point sums. Their last digits depend on the
// order in which shuffled rows arrive.
const aggregates = `count(*) AS events, sum(cents) AS total, avg(cents) AS mean, min(cents), max(page),
	first(page), last(page), max_by(id, _time), bool_or(type = 'login') AS logged_in, count(DISTINCT page) AS pages,
	array_agg(type) AS types, array_agg(DISTINCT page) AS seen, approx_distinct(id), approx_quantile(cents, 0.9)`

var (
	sessions = workload{
		name:  "sessions",
		query: `SELECT user_id, ` + aggregates + ` FROM clicks GROUP BY user_id, SESSION('1m')`,
	}
	twoStages = workload{
		name: "two stages",
		query: `SELECT entry, count(*) AS visits, sum(events) AS events
			FROM (SELECT first(page) AS entry, count(*) AS events FROM clicks GROUP BY user_id, SESSION('1m'))
			GROUP BY entry, TUMBLE('3m')`,
		exchanges:    1,
		holdingTiers: 2,
	}
)

var workloads = []workload{
	sessions,
	{
		name:       "sessions with lateness",
		query:      sessions.query,
		settings:   []string{"ALLOWED_LATENESS=5m"},
		stragglers: true,
	},
	{
		name: "sessions with rules",
		query: `SELECT user_id, count(*) AS events, round(stddev(cents), 3) AS spread, close_reason() AS why FROM clicks
			GROUP BY user_id, SESSION(CASE WHEN type = 'click' THEN '30s' ELSE '90s' END, max_duration => '3m',
				max_events => 6, start_when => type = 'login', end_when => type = 'logout', split_on => cents > 4500)`,
	},
	{
		name:  "tumbling",
		query: `SELECT user_id, ` + aggregates + ` FROM clicks GROUP BY user_id, TUMBLE('3m')`,
	},
	{
		name:       "tumbling with lateness",
		query:      `SELECT user_id, count(*), sum(cents) FROM clicks GROUP BY user_id, TUMBLE('3m')`,
		settings:   []string{"ALLOWED_LATENESS=5m"},
		stragglers: true,
	},
	{
		name:  "sliding",
		query: `SELECT user_id, ` + aggregates + ` FROM clicks GROUP BY user_id, HOP('2m', '5m')`,
	},
	{
		name:    "running aggregates",
		query:   `SELECT user_id, ` + aggregates + ` FROM clicks GROUP BY user_id`,
		running: true,
	},
	{
		name: "window functions in sessions",
		query: `SELECT id, session_id() AS visit, row_number() OVER s AS step, lag(page) OVER s AS before,
				lead(page) OVER s AS after, sum(cents) OVER (s ROWS 2 PRECEDING) AS recent
			FROM clicks WINDOW s AS (PARTITION BY user_id, SESSION('1m') ORDER BY _time)`,
	},
	{
		name: "running window functions",
		query: `SELECT id, row_number() OVER s AS step, sum(cents) OVER s AS total, lag(page, 2) OVER s AS before
			FROM clicks WINDOW s AS (PARTITION BY user_id ORDER BY _time)`,
	},
	{
		name: "window functions, then sliding windows on their key",
		query: `SELECT user_id, count(*) AS events, sum(next) AS cents
			FROM (SELECT user_id, lead(cents) OVER (PARTITION BY user_id, SESSION('1m') ORDER BY _time) AS next FROM clicks)
			GROUP BY user_id, HOP('1m', '3m')`,
	},
	{
		name: "top-n of events",
		query: `SELECT user_id, id, cents FROM clicks
			QUALIFY row_number() OVER (PARTITION BY user_id, TUMBLE('3m') ORDER BY cents DESC, id) <= 2`,
	},
	{
		name: "top-n of windows",
		query: `SELECT user_id, count(*) AS events FROM clicks GROUP BY user_id, HOP('1m', '3m')
			QUALIFY row_number() OVER (PARTITION BY window ORDER BY events DESC, user_id) <= 5`,
		exchanges: 1,
	},
	{
		name:       "deduplication",
		query:      `SELECT id, user_id, cents FROM clicks`,
		settings:   []string{"DEDUP_BY=id"},
		duplicates: true,
	},
	twoStages,
}
