package config

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Prefix starts the name of every setting's environment variable.
const Prefix = "SESSIONIZER_"

// settings has a struct for each topic, in the order in which the help and the manual list them. The tags of those
// structs are the only list of names, defaults and descriptions.
type settings struct {
	Pipeline  pipelineSettings  `topic:"Topics and the group"`
	Query     querySettings     `topic:"The query"`
	Time      timeSettings      `topic:"Time"`
	Service   serviceSettings   `topic:"The service"`
	Telemetry telemetrySettings `topic:"Monitoring"`
	Kafka     tlsSettings       `topic:"TLS for Kafka"`
	Login     loginSettings     `topic:"Logging in to Kafka"`
	Tuning    tuningSettings    `topic:"Tuning the Kafka clients"`
	Redis     redisSettings     `topic:"Redis"`
	Formats   formatSettings    `topic:"Record formats"`
	Registry  registrySettings  `topic:"The schema registry"`
	Functions functionSettings  `topic:"WebAssembly functions"`
	Tables    tableSettings     `topic:"Tables and GeoIP"`
}

// topics returns a pointer to each topic's struct. They go to envconfig one by one, since it would put the name of
// a nested struct in front of the names of its variables.
func (s *settings) topics() (pointers []any) {
	for _, topic := range reflect.ValueOf(s).Elem().Fields() {
		pointers = append(pointers, topic.Addr().Interface())
	}
	return pointers
}

// Setting describes one setting to a person. In Unset and Help, single quotes mark literal text.
type Setting struct {
	Name    string // without the Prefix
	Topic   string // the heading that the setting is listed under
	Default string // the default value; may be empty
	Unset   string // what holds if there is neither a value nor a default; may be empty
	Help    string
	See     string // a Markdown link to a page of the manual; may be empty
}

// Settings lists every setting, topic by topic.
func Settings() []Setting { return slices.Clone(allSettings()) }

var allSettings = sync.OnceValue(func() (all []Setting) {
	for topic := range reflect.TypeFor[settings]().Fields() {
		for field := range topic.Type.Fields() {
			all = append(all, Setting{
				Name:    strings.TrimPrefix(field.Tag.Get("envconfig"), Prefix),
				Topic:   topic.Tag.Get("topic"),
				Default: field.Tag.Get("default"),
				Unset:   field.Tag.Get("unset"),
				Help:    field.Tag.Get("desc"),
				See:     field.Tag.Get("see"),
			})
		}
	}
	return all
})

func findSetting(name string) (setting Setting, found bool) {
	for _, setting := range allSettings() {
		if setting.Name == name {
			return setting, true
		}
	}
	return Setting{}, false
}
