package service

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// What stored state fits, and what the user can accept, is decided here.

// afresh ends the message of every stop that a new start would mend.
const afresh = "To start afresh, run `sessionizer reset` or set a new SESSIONIZER_GROUP; " +
	"the service then reads from SESSIONIZER_START, and writes those results again"

// stop returns a fatal error that ends with the way out.
func stop(message string, args ...any) error {
	return retry.Fatal(fmt.Errorf(message+". "+afresh, args...))
}

// ownGroup is for the user who meant to start a second pipeline.
const ownGroup = "If this is another pipeline, give it a SESSIONIZER_GROUP of its own"

// effects says what accepting each change does.
var effects = map[config.Change]string{
	config.ChangedAggregates: "a new aggregate is NULL for the windows that are open now, so a HAVING that needs it drops them",
	config.ChangedOutput:     "the results of the open windows go to the new topic",
	config.AddedPartitions:   "the new partitions are read from their start, and without a shuffle a key that has moved starts a second session",
	config.ChangedOffsets:    "reading goes on from the state's offset, or from the group's if that is further, so that no record counts twice",
	config.LostRecords:       "reading goes on from the nearest offset that exists",
	config.NewTopic:          "the new topic is read from its start",
}

// partitionsAdded takes the topic's name.
const partitionsAdded = "partitions were added to topic %s, and the state belongs to the former ones"

// refuse returns the stop for a change that the user could accept. A running service has no other answer, since accepting takes a restart.
func refuse(change config.Change, message string, args ...any) error {
	return stop("%s. To go on with the state kept, set SESSIONIZER_ACCEPT=%s: %s", fmt.Sprintf(message, args...), change, effects[change])
}

// accept returns nil if the user has accepted a change.
func (s *setup) accept(change config.Change, message string, args ...any) error {
	if !s.cfg.Accepts(change) {
		return refuse(change, message, args...)
	}
	what := fmt.Sprintf(message, args...)
	s.warnings.Warn("going on, since SESSIONIZER_ACCEPT has "+string(change), "change", strings.TrimSuffix(what, ". "+ownGroup), "effect", effects[change])
	return nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// fits returns nil if this pipeline may go on with stored state.
func (s *setup) fits(was statestore.Identity, purpose statestore.PipelineID) error {
	compared := s.cfg.Job.Plan.Compare(was.Fingerprint)
	difference := compared.Text
	if err := s.inputChange(was.Topics, s.identity.Topics, s.accept); err != nil {
		// Other stages have other shuffles, and the query says more about that.
		if difference != "" && len(was.Topics) != len(s.identity.Topics) {
			return queryRefusal(difference)
		}
		return err
	}
	switch {
	case difference == "":
	case !compared.OnlyAggregates:
		return queryRefusal(difference)
	default:
		if err := s.accept(config.ChangedAggregates, "the query no longer fits the stored state: %s. %s", difference, ownGroup); err != nil {
			return err
		}
	}
	switch {
	case purpose.SameQuery(s.purpose) && purpose.Output == s.purpose.Output:
	case !purpose.SameQuery(s.purpose) && purpose.Output != s.purpose.Output:
		return s.accept(config.ChangedOutput, "the state is of another query, which wrote to %s where this one writes to %s. %s",
			outputName(purpose.Output), outputName(s.purpose.Output), ownGroup)
	default:
		s.warnings.Warn("the query or its output has changed, and the state is kept. "+ownGroup, "output_was", outputName(purpose.Output))
	}
	return nil
}

func outputName(topic string) string {
	if topic == "" {
		return "stdout"
	}
	return "topic " + topic
}

func queryRefusal(difference string) error {
	return stop("the query no longer fits the stored state: %s. Go back to the earlier query to keep the state, "+
		"or to close its windows with `sessionizer run --until-end --flush`. %s", difference, ownGroup)
}

// acceptor is setup.accept, or refuse.
type acceptor func(change config.Change, message string, args ...any) error

// inputChange returns nil if state that was built on some topics serves for others.
func (s *setup) inputChange(was, is []record.Topic, accept acceptor) (err error) {
	if !slices.Equal(topicNames(was), topicNames(is)) {
		return s.otherTopics(topicNames(was))
	}
	for i := 0; err == nil && i < len(is); i++ {
		name := is[i].Name
		input := slices.Contains(s.cfg.InputTopics, is[i].Name)
		const createdAgain, resized = "topic %s has been deleted and created again", "topic %s had %d partitions and now has %d, and the state belongs to the former"
		switch {
		case was[i].ID == is[i].ID:
		case input:
			err = accept(config.NewTopic, createdAgain, name)
		default:
			err = stop(createdAgain, name)
		}
		switch {
		case err != nil || was[i].Partitions == is[i].Partitions:
		case input && was[i].Partitions < is[i].Partitions:
			err = accept(config.AddedPartitions, resized, name, was[i].Partitions, is[i].Partitions)
		default:
			err = stop(resized, name, was[i].Partitions, is[i].Partitions)
		}
	}
	return err
}

// otherTopics is the stop for a group that has read other topics, shuffles included.
func (s *setup) otherTopics(was []string) error {
	inputs := slices.DeleteFunc(slices.Clone(was), s.isShuffleName)
	if !slices.Equal(inputs, s.cfg.InputTopics) {
		return stop("the input topics were %s, and are now %s. %s", strings.Join(inputs, ", "), strings.Join(s.cfg.InputTopics, ", "), ownGroup)
	}
	if len(was) == len(inputs) && s.cfg.Shuffle == config.ShuffleAuto && !s.layout.inputsHoldState() {
		return stop("the state was built with no shuffle, and SESSIONIZER_SHUFFLE=auto now needs one, as it does once a topic has a second partition. " +
			"SESSIONIZER_SHUFFLE=never, with SESSIONIZER_ACCEPT=partitions, keeps the state; it is right only if each key lives in one partition")
	}
	return stop("the state was built with %d shuffles, and there are now %d: the group began with another SESSIONIZER_SHUFFLE, "+
		"or partitions were added to a topic that had one, or the query has other stages", len(was)-len(inputs), len(s.layout.shuffles))
}

// isShuffleName reports whether a topic would be one of the group's shuffles under any query.
func (s *setup) isShuffleName(topic string) bool {
	suffix, ok := strings.CutPrefix(topic, s.cfg.ShuffleTopic(0))
	digits, numbered := strings.CutPrefix(suffix, "-")
	return ok && (suffix == "" || numbered && digits != "" && strings.Trim(digits, "0123456789") == "") &&
		!slices.Contains(s.cfg.InputTopics, topic) && topic != s.cfg.OutputTopic && topic != s.cfg.DeadLetterTopic
}
