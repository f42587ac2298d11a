package deploy

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

const module = "github.com/sessionizer/sessionizer"

// checkInstalled runs a binary in an empty folder, with no variables.
func checkInstalled(t *testing.T, binary, version string) {
	t.Helper()
	mentions(t, start(t, "version", nil, binary, "version").succeeds(), version)
	session := regexp.MustCompile(`(?m)^user:u\d+ +\d\d:\d\d:\d\d +\d+ `)
	if output := start(t, "demo", nil, binary, "demo").succeeds(); !session.MatchString(output) {
		t.Errorf("the demo shows no session:\n%s", output)
	}
}

func TestTheBinaryOfAReleaseArchiveRunsTheDemo(t *testing.T) {
	t.Parallel()
	image(t) // Waiting for the image keeps two builds from compiling the same packages at once.
	dir := t.TempDir()
	script := filepath.Join(root, "scripts/release")
	run(t, dir, []string{"RELEASE_DIR=out"}, script, "v1.2.3", runtime.GOOS+"/"+runtime.GOARCH)

	name := fmt.Sprintf("sessionizer-v1.2.3-%s-%s", runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(dir, "out", name+".tar.gz"))
	must(t, err)
	checksums := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name)
	equal(t, "the checksums", run(t, dir, nil, "cat", "out/SHA256SUMS"), checksums)

	listing := run(t, dir, nil, "tar", "-xvzf", "out/"+name+".tar.gz")
	for _, file := range []string{"LICENSE", "docs/settings.md", "examples/clicks.jsonl", "helm/files/alerts.yaml"} {
		mentions(t, listing, name+"/"+file)
	}
	binary := filepath.Join(dir, name, "sessionizer")
	checkStatic(t, binary, runtime.GOARCH)
	checkInstalled(t, binary, "sessionizer v1.2.3 ")
}

func TestAReleaseNeedsAVersionAndKnownPlatforms(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                             "usage:",
		"1.2":                          "usage:",
		"v1.2.3 linux/amd64 plan9/arm": "plan9/arm is not one of",
	} {
		command := strings.Fields("scripts/release " + args)
		_, err := attempt(t, root, []string{"RELEASE_DIR=" + t.TempDir()}, command...)
		mentions(t, fmt.Sprint(err), "exit status 2", want)
	}
}

// snapshot commits the checkout's files, as they are now, to a new repository.
// The same files give the same commit, which Go's build cache then knows.
func snapshot(t *testing.T) (repository, commit string) {
	repository = t.TempDir()
	env := []string{
		"GIT_DIR=" + repository,
		"GIT_WORK_TREE=" + root,
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_AUTHOR_DATE=2026-01-01T00:00:00Z",
		"GIT_COMMITTER_DATE=2026-01-01T00:00:00Z",
	}
	run(t, repository, nil, "git", "init", "--quiet", "--bare")
	run(t, root, env, "git", "add", "--all")
	run(t, root, env, "git", "-c", "user.name=test", "-c", "user.email=test@example.com",
		"commit", "--quiet", "--message", "Snapshot")
	return repository, strings.TrimSpace(run(t, root, env, "git", "rev-parse", "HEAD"))
}

func TestTheBinaryOfGoInstallRunsTheDemo(t *testing.T) {
	t.Parallel()
	image(t) // The image's build downloads and compiles the libraries.
	repository, commit := snapshot(t)
	dir := t.TempDir()

	// The module comes from the snapshot, and its libraries from this machine's cache of downloads.
	downloads := filepath.Join(strings.TrimSpace(run(t, dir, nil, "go", "env", "GOMODCACHE")), "cache/download")
	run(t, dir, []string{
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + module,
		"GONOPROXY=" + module,
		"GOPROXY=file://" + downloads,
		"GOSUMDB=off",
		"GOMODCACHE=" + t.TempDir(),
		"GOBIN=" + dir,
		"CGO_ENABLED=0",
	}, "go", "install", "-modcacherw", "-trimpath", module+"/cmd/sessionizer@"+commit)
	checkInstalled(t, filepath.Join(dir, "sessionizer"), commit[:12])
}
