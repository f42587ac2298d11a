// Package pipeline makes validated settings ready to run. It reads the query and the schema files, loads the
// WebAssembly functions, plans the query, chooses the encoders of the results and makes the schema registry's client.
//
// Load opens no connection. It reports the mistakes in the settings together with the mistakes in the query, and
// nothing changes a Pipeline afterwards. A command must then call the For method of its kind, such as ForService,
// to check that the Pipeline has all that the command needs. Load does not read the query's tables, so a command that
// processes events must load those too (tablefiles.go).
package pipeline

import (
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/registry"
)

// Pipeline holds the settings, and everything that is built from them.
type Pipeline struct {
	*config.Config
	Job      engine.Job
	Output   Output
	Registry *registry.Client // nil if no schema registry is set

	sql string // as the user wrote it, or empty if KEY and GAP stand for the query
}

// Load builds a Pipeline from an environment, given as os.Environ gives it. The error is a config.Error that lists
// every mistake. There may be warnings with or without an error.
func Load(environ []string) (p *Pipeline, warnings []string, err error) {
	cfg, report := config.Read(environ)
	p = &Pipeline{Config: cfg}
	l := loader{cfg: cfg, report: report}

	p.Registry = l.registry()
	input := l.input(p.Registry)
	query := l.queryText()
	p.sql = query.SQL
	p.Job = l.job(query, input)
	if p.Job.Plan != nil {
		l.applyEmission(&p.Job)
		l.checkSettingsFitPlan(&p.Job)
		l.checkLivePrefix(&p.Job)
		p.Output = l.output(&p.Job)
	}

	if err := report.Err(); err != nil {
		return nil, report.Warnings(), err
	}
	return p, report.Warnings(), nil
}

// loader builds the parts of a Pipeline. Its methods record mistakes in the report, and carry on where they can.
type loader struct {
	cfg    *config.Config
	report *config.Report
}

// registry returns the schema registry's client, or nil if there is no registry.
func (l loader) registry() *registry.Client {
	settings := l.cfg.SchemaRegistry
	if len(settings.URLs) == 0 {
		return nil
	}

	client, err := registry.New(registry.Options{
		URLs:         settings.URLs,
		Login:        settings.Login,
		OAuth:        (*registry.OAuth)(settings.OAuth),
		Certificates: settings.Certificates,
	})
	if err != nil {
		l.report.Fail(err)
		return nil
	}
	return client
}

// ShuffledStages returns the stages, numbered from 0, that a shuffle topic feeds in a new group, given the input's
// partitions. SHUFFLE=auto shuffles any input of several partitions, even by the Kafka record's own key, since two
// producers may place one key differently.
func (p *Pipeline) ShuffledStages(partitions int) []int {
	return p.ShuffledStagesGiven(partitions, partitions > 1)
}

// ShuffledStagesGiven is ShuffledStages where it is settled whether SHUFFLE=auto shuffles the input, as it is in a
// group that has state. The setting SHUFFLE governs only the first stage.
func (p *Pipeline) ShuffledStagesGiven(partitions int, autoShuffles bool) (stages []int) {
	shufflesInput := p.Shuffle == config.ShuffleAlways || p.Shuffle == config.ShuffleAuto && autoShuffles
	// One task sees every row if the input has one partition and is not shuffled.
	hasSeveralTasks := shufflesInput || partitions > 1

	for number, stage := range p.Job.Plan.Stages {
		readsShuffledInput := number == 0 && shufflesInput && !p.Job.Plan.Stateless()
		changesKey := stage.Exchange && hasSeveralTasks
		if readsShuffledInput || changesKey {
			stages = append(stages, number)
		}
	}
	return stages
}

// CheckShuffleSources returns an error if the input has too many partitions to be shuffled.
func CheckShuffleSources(partitions int) error {
	if partitions > exchange.MaxSources {
		return config.Errorf("the input has %d partitions, and a shuffle takes up to %d", partitions, exchange.MaxSources)
	}
	return nil
}
