package pipeline

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/udf"
)

// planSettings are the settings that a plan is built on. While any of them is wrong, the query is not planned,
// since the planner could blame the query for that mistake.
var planSettings = []string{
	"QUERY", "QUERY_FILE", "GAP", "TIME_ZONE",
	"FORMAT", "FRAMING", "SCHEMA_FILE", "KEY_FORMAT", "KEY_SCHEMA_FILE",
	"UDF_MEMORY", "UDF_TIMEOUT",
}

// job returns the engine's job. Its Plan is nil if a mistake keeps the query from being planned.
func (l loader) job(query parse.Text, input format.Input) engine.Job {
	timing := l.cfg.Timing
	return engine.Job{
		Plan:           l.plan(query, input),
		Input:          input,
		TimeFormat:     timing.Format,
		WatermarkDelay: timing.WatermarkDelay,
		AdaptiveDelay:  timing.AdaptiveDelay,
		MaxFuture:      timing.MaxFuture,
		BadData:        engine.BadData(l.cfg.BadData),
		Lateness:       timing.AllowedLateness,
		EarlyInterval:  timing.EarlyInterval,
		DedupWindow:    l.cfg.Query.DedupWindow,
		StateTTL:       timing.StateTTL,
	}
}

func (l loader) plan(query parse.Text, input format.Input) *plan.Plan {
	functions, loaded := l.functions()
	if !loaded || l.report.IsRejected(planSettings...) {
		return nil
	}

	compiled, err := plan.Compile(plan.Request{
		Query:      query,
		Key:        parse.Text{Origin: config.Prefix + "KEY", SQL: l.cfg.Query.Key},
		Time:       parse.Text{Origin: config.Prefix + "TIME", SQL: l.cfg.Timing.Expression},
		DedupBy:    parse.Text{Origin: config.Prefix + "DEDUP_BY", SQL: l.cfg.Query.DedupBy},
		ForgetWhen: parse.Text{Origin: config.Prefix + "FORGET_WHEN", SQL: l.cfg.Query.ForgetWhen},
		Gap:        l.cfg.Query.Gap,
		Input:      input,
		Times:      l.cfg.Timing.Format,
		Functions:  functions,
		EncodesKey: l.cfg.Formats.OutputKey != format.RawString,
	})
	if err != nil {
		l.report.Fail(err)
		return nil
	}

	for _, warning := range compiled.Warnings {
		l.report.Warnf("%s", warning)
	}
	return compiled
}

// queryText returns the SQL, which is empty if KEY and GAP stand for the query.
func (l loader) queryText() parse.Text {
	path := l.cfg.Query.File
	if path == "" {
		return parse.Text{Origin: config.Prefix + "QUERY", SQL: l.cfg.Query.SQL}
	}

	sql, err := readText(path, parse.MaxBytes)
	if err != nil {
		l.report.Reject("QUERY_FILE", err.Error())
	}
	return parse.Text{Origin: path, SQL: sql}
}

// functions loads the user's WebAssembly modules, and reports whether a query can call all their functions.
func (l loader) functions() (externals []*expr.External, ok bool) {
	if l.report.IsRejected("UDF_MEMORY", "UDF_TIMEOUT") {
		return nil, false
	}

	settings := l.cfg.Functions
	limits := udf.Limits{MemoryBytes: settings.MemoryBytes, Timeout: settings.Timeout}
	functions, err := udf.Load(settings.Modules, limits)
	if err != nil {
		l.report.Failf("SESSIONIZER_UDFS: %w", err)
	}

	ok = err == nil
	for _, function := range functions {
		if plan.IsBuiltIn(function.Name) {
			l.report.Failf("SESSIONIZER_UDFS: %s defines %s, which is built in; give it another name",
				function.Module, function.Name)
			ok = false
		}

		external := &expr.External{
			Name: function.Name,
			Min:  function.MinArgs,
			Max:  function.MaxArgs,
			Call: function.Call,
			Now:  time.Now,
		}
		if function.Returns != value.KindNull {
			external.Returns = format.TypeOf(function.Returns)
		}
		externals = append(externals, external)
	}
	return externals, ok
}

// checkSettingsFitPlan reports the settings that the query cannot honour.
func (l loader) checkSettingsFitPlan(job *engine.Job) {
	l.checkEarlyPanes(job)
	if l.cfg.Upsert && !job.Plan.Output.HasID {
		l.report.Reject("OUTPUT_MODE", "these results stand for single events, so they have no _id to upsert by")
	}
	l.checkStateTTL(job)
	if job.Plan.GeoIP != nil && l.cfg.GeoIPFile == "" && !l.report.IsRejected("GEOIP_FILE") {
		l.report.Failf("the query calls geoip, so SESSIONIZER_GEOIP_FILE must name a MaxMind-format database (.mmdb), " +
			"such as GeoLite2 City")
	}
}

func (l loader) checkEarlyPanes(job *engine.Job) {
	if job.EarlyInterval == 0 || job.Plan.Last().IsRunning() {
		return
	}

	if !job.HasEarlyPanes() {
		l.report.Warnf("SESSIONIZER_EARLY_INTERVAL does nothing here, since only a window in the outermost " +
			"GROUP BY, with no window function over it, has early panes")
	}
}

// checkStateTTL looks at the stages that keep state for a key until STATE_TTL has passed.
func (l loader) checkStateTTL(job *engine.Job) {
	if job.StateTTL == 0 {
		return
	}

	for _, stage := range job.Plan.Stages {
		if stage.Kind == plan.Passing || stage.HasWindow() {
			continue
		}
		framesKeepKeys := stage.Reach.Back >= stage.Spacing.Seconds()
		if stage.Spacing >= job.StateTTL && !framesKeepKeys {
			l.report.Warnf("the query relates rows that are %s apart, but a key starts afresh after "+
				"SESSIONIZER_STATE_TTL, which is %s; raise or unset that",
				timetext.FormatDuration(stage.Spacing), l.report.Text("STATE_TTL"))
		}
	}
}
