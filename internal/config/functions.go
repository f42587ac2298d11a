package config

import "time"

// functionSettings name the user's WebAssembly modules, and limit them.
type functionSettings struct {
	Modules list             `envconfig:"SESSIONIZER_UDFS" desc:"The files of the WebAssembly modules whose functions a query can call, with commas between them."`
	Memory  moduleMemory     `envconfig:"SESSIONIZER_UDF_MEMORY" default:"128MiB" desc:"The most memory that each instance of a module may use."`
	Timeout positiveDuration `envconfig:"SESSIONIZER_UDF_TIMEOUT" default:"1s" desc:"The longest time that one call into a module may take."`
}

// Functions names the user's WebAssembly modules, and limits them.
type Functions struct {
	Modules     []string      // paths, sorted
	MemoryBytes int64         // for each instance of a module
	Timeout     time.Duration // for each call
}

func (s *functionSettings) apply(cfg *Config) {
	cfg.Functions = Functions{
		Modules:     s.Modules,
		MemoryBytes: int64(s.Memory),
		Timeout:     time.Duration(s.Timeout),
	}
}

const (
	minModuleBytes = 1 << 20
	maxModuleBytes = 4 << 30 // all that WebAssembly can address
)

// moduleMemory is the size of an instance's memory, in bytes.
type moduleMemory int64

func (m *moduleMemory) Decode(text string) error {
	bytes, ok := parseSize(text, minModuleBytes, maxModuleBytes)
	if !ok {
		return invalid(text, "use a size from 1MiB to 4GiB, with its unit")
	}
	*m = moduleMemory(bytes)
	return nil
}
