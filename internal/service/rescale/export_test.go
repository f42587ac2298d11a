package rescale

import "time"

// WithHook returns the options with a function that is called after each step.
func (o Options) WithHook(afterStep func(name string)) Options {
	o.afterStep = afterStep
	return o
}

// Impatient returns the options of a rescale that does not wait for members to turn out dead.
func (o Options) Impatient() Options {
	o.memberGrace = time.Nanosecond
	return o
}
