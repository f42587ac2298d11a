package config

import (
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/kelseyhightower/envconfig"
)

// This file fits envconfig to what the package promises:
//
//   - envconfig reads only the process's environment, and takes an empty variable for a value. So decode overrides
//     each variable that differs from the trimmed text it was given, and restores the variable afterwards. Where
//     the text is the process's own, only a blank, padded or wrong variable is ever touched.
//   - envconfig stops at the first error. So decode unsets the wrong variable and tries again, which also leaves
//     the setting at its default.
//   - envconfig's errors quote the value, which may be a secret. So only the decoder's own error is reported.
//   - Given a prefix, envconfig falls back on the bare name, such as TIME. So the tags hold full names, and
//     envconfig gets no prefix.

// environmentMu is held from the first override of a load until the last variable is restored.
var environmentMu sync.Mutex

// decode fills the structs that topics point to from the Report's variables, and reports each wrong value.
func decode(report *Report, topics ...any) {
	environmentMu.Lock()
	defer environmentMu.Unlock()

	env := overrides{}
	defer env.restore()
	for _, setting := range allSettings() {
		if err := env.set(Prefix+setting.Name, report.given[setting.Name]); err != nil {
			report.rejectWith(setting.Name, errors.New("holds text that no environment variable can hold"))
		}
	}

	for _, topic := range topics {
		decodeTopic(report, env, topic)
	}
}

// decodeTopic runs envconfig once more for each wrong value in the topic.
func decodeTopic(report *Report, env overrides, topic any) {
	for {
		err := envconfig.Process("", topic)
		if err == nil {
			return
		}

		wrong, ok := errors.AsType[*envconfig.ParseError](err)
		if !ok || os.Getenv(wrong.KeyName) == "" {
			report.Fail(err) // a tag is at fault, so no user's value is in the error
			return
		}
		report.rejectWith(strings.TrimPrefix(wrong.KeyName, Prefix), wrong.Err)
		if err := env.set(wrong.KeyName, ""); err != nil {
			report.Fail(err)
			return
		}
	}
}

// overrides holds the original value of each environment variable that has been changed, or nil if it was unset.
type overrides map[string]*string

// set gives a variable a value, or unsets it for empty text. It leaves alone a variable that is already so.
func (o overrides) set(variable, text string) error {
	current, isSet := os.LookupEnv(variable)
	if current == text && isSet == (text != "") {
		return nil
	}

	if _, saved := o[variable]; !saved {
		o[variable] = nil
		if isSet {
			o[variable] = &current
		}
	}
	if text == "" {
		return os.Unsetenv(variable)
	}
	return os.Setenv(variable, text)
}

// restore undoes every change. It cannot fail, since the environment has held each of the values before.
func (o overrides) restore() {
	for variable, original := range o {
		if original == nil {
			_ = os.Unsetenv(variable)
		} else {
			_ = os.Setenv(variable, *original)
		}
	}
}
