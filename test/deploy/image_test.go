package deploy

import (
	"debug/elf"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

var otherArch = flag.String("arch", "", "also build the image for this architecture: amd64 or arm64")

const imageVersion = "v1.2.3-image"

// stage is a stage of the Dockerfile, built in a folder that stands for its root.
type stage struct {
	dir string

	// What the instructions of the same names have set.
	workdir     string
	user        string
	args        variables
	env         variables
	entrypoint  []string
	cmd         []string
	healthcheck []string
}

// program returns a command line of the image, with its first word as a path on this machine.
func (s *stage) program(args ...string) []string {
	return append([]string{filepath.Join(s.dir, args[0])}, args[1:]...)
}

// command returns what a container runs, given its arguments, if any.
func (s *stage) command(args ...string) []string {
	if len(args) == 0 {
		args = s.cmd
	}
	return s.program(slices.Concat(s.entrypoint, args)...)
}

var shared struct {
	sync.Once
	image *stage
}

// image returns the last stage, built once for this machine.
func image(t *testing.T) *stage {
	t.Helper()
	shared.Do(func() { shared.image = build(t, runtime.GOOS, runtime.GOARCH) })
	if shared.image == nil {
		t.Fatal("the image did not build")
	}
	return shared.image
}

// build follows the Dockerfile, with this machine's Go in place of the base images.
func build(t *testing.T, goos, goarch string) (s *stage) {
	given := variables{"TARGETOS": goos, "TARGETARCH": goarch, "VERSION": imageVersion}
	context := buildContext(t)
	stages := map[string]*stage{}
	for line := range strings.Lines(strings.ReplaceAll(read(t, "Dockerfile"), "\\\n", "")) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		words := strings.Fields(rest)
		switch instruction {
		case "", "#", "LABEL", "EXPOSE":
			// These do not affect what runs.
		case "FROM":
			dir, err := os.MkdirTemp(scratch, "stage") //nolint:usetesting // The image outlives this test.
			must(t, err)
			s = &stage{dir: dir, args: variables{}, env: variables{}}
			stages[words[len(words)-1]] = s
		case "ARG":
			s.args[rest] = given[rest]
		case "ENV":
			name, value, _ := strings.Cut(rest, "=")
			s.env[name] = value
		case "WORKDIR":
			s.workdir = rest
		case "USER":
			s.user = rest
		case "COPY":
			from := context
			if name, ok := strings.CutPrefix(words[0], "--from="); ok {
				from = stages[name].dir
				words = words[1:]
			}
			s.copy(t, from, words[:len(words)-1], words[len(words)-1])
		case "RUN":
			script := regexp.MustCompile(`^(--mount=\S+\s+)*`).ReplaceAllString(rest, "")
			run(t, filepath.Join(s.dir, s.workdir), s.args.with(s.env).environ(), "sh", "-c", script)
		case "ENTRYPOINT":
			s.entrypoint = execForm(t, rest)
		case "CMD":
			s.cmd = execForm(t, rest)
		case "HEALTHCHECK":
			_, check, _ := strings.Cut(rest, "CMD ")
			s.healthcheck = execForm(t, check)
		default:
			t.Fatalf("this test cannot follow %s", line)
		}
	}
	return s
}

// execForm reads a command that is written as a JSON array.
func execForm(t *testing.T, text string) (args []string) {
	if err := json.Unmarshal([]byte(text), &args); err != nil {
		t.Fatalf("the image has no shell for %s", text)
	}
	return args
}

func (s *stage) copy(t *testing.T, from string, sources []string, target string) {
	to := filepath.Join(s.dir, target)
	if !path.IsAbs(target) {
		to = filepath.Join(s.dir, s.workdir, target)
	}
	if target == "." || strings.HasSuffix(target, "/") {
		must(t, os.MkdirAll(to, 0o755))
	}
	must(t, os.MkdirAll(filepath.Dir(to), 0o755))
	for _, source := range sources {
		run(t, from, nil, "cp", "-R", "./"+source, to)
	}
}

// ignored returns a function that reports whether .dockerignore excludes a file.
func ignored(t *testing.T) func(name string) bool {
	patterns, err := ignorefile.ReadAll(strings.NewReader(read(t, ".dockerignore")))
	must(t, err)
	matcher, err := patternmatcher.New(patterns)
	must(t, err)
	return func(name string) bool {
		matches, err := matcher.MatchesOrParentMatches(name)
		must(t, err)
		return matches
	}
}

// buildContext copies what Docker would send to the builder.
func buildContext(t *testing.T) string {
	dir := t.TempDir()
	isIgnored := ignored(t)
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if os.IsNotExist(err) {
			return nil // A running broker deletes files.
		}
		if err != nil {
			return err
		}
		if entry.Type().IsRegular() && !isIgnored(name) {
			write(t, filepath.Join(dir, name), read(t, name))
		}
		return nil
	})
	must(t, err)
	return dir
}

func checkStatic(t *testing.T, binary, goarch string) {
	t.Helper()
	file, err := elf.Open(binary)
	must(t, err)
	defer file.Close()

	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	equal(t, "the machine", file.Machine, machines[goarch])
	isDynamic := func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }
	if slices.ContainsFunc(file.Progs, isDynamic) {
		t.Errorf("%s is linked dynamically", binary)
	}
}

func TestTheImageHasAStaticBinaryWithItsVersion(t *testing.T) {
	t.Parallel()
	checkStatic(t, image(t).command()[0], runtime.GOARCH)
	version := start(t, "version", image(t).env, image(t).command("version")...).succeeds()
	mentions(t, version, "sessionizer "+imageVersion+" ")
	if *otherArch != "" {
		checkStatic(t, build(t, "linux", *otherArch).command()[0], *otherArch)
	}
}

func TestTheImageBuildsWithTheModulesGo(t *testing.T) {
	t.Parallel()
	release := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(t, "go.mod"))[1]
	mentions(t, read(t, "Dockerfile"), "FROM --platform=$BUILDPLATFORM golang:"+release+" ")
}

func TestTheImageIsUnhealthyWithNoService(t *testing.T) {
	t.Parallel()
	env := image(t).env.with(variables{"SESSIONIZER_HTTP_ADDR": "127.0.0.1:" + freePort(t)})
	equal(t, "the status", start(t, "healthcheck", env, image(t).program(image(t).healthcheck...)...).wait(), 1)
}

func TestTheBuilderGetsNothingPrivate(t *testing.T) {
	t.Parallel()
	isIgnored := ignored(t)
	for _, name := range []string{
		".env", ".git/config", "values.yaml", "client.key", ".servers/run/certificates/ca.key", "bin/sessionizer",
	} {
		if !isIgnored(name) {
			t.Errorf("%s would be sent", name)
		}
	}
}
