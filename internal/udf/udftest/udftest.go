// Package udftest builds Go guests for tests, so that no binary is kept in git.
package udftest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Guest is the import path of the guest that the tests call.
const Guest = "github.com/sessionizer/sessionizer/internal/udf/testdata/guest"

var (
	mu    sync.Mutex
	built = map[string][]byte{} // each package's module; guarded by mu
)

// Build returns the path of a file with a package's module. The file lasts as long as the test.
// The package is named as for go build, and is built only once in a process.
func Build(t testing.TB, packagePath string) (wasmPath string) {
	t.Helper()
	wasmPath = filepath.Join(t.TempDir(), path.Base(packagePath)+".wasm")

	mu.Lock()
	defer mu.Unlock()
	if code, ok := built[packagePath]; ok {
		if err := os.WriteFile(wasmPath, code, 0o600); err != nil {
			t.Fatal(err)
		}
		return wasmPath
	}

	dependOnSources(t, packagePath)
	if err := Compile(t.Context(), packagePath, wasmPath); err != nil {
		t.Fatal(err)
	}
	code, err := os.ReadFile(wasmPath)
	if err != nil {
		t.Fatal(err)
	}
	built[packagePath] = code
	return wasmPath
}

// dependOnSources reads the folders that a guest is built from. The test cache cannot see what the compiler reads,
// and would otherwise keep a result after the guest has been edited.
func dependOnSources(t testing.TB, packagePath string) {
	t.Helper()
	list := guestCommand(t.Context(), "list", "-deps", "-f", "{{if not .Standard}}{{.Dir}}{{end}}", packagePath)
	folders, err := list.Output()
	if err != nil {
		t.Fatalf("listing the sources of %s: %v", packagePath, err)
	}
	for folder := range strings.Lines(string(folders)) {
		if _, err := os.ReadDir(strings.TrimSpace(folder)); err != nil {
			t.Fatal(err)
		}
	}
}

// guestCommand returns a go command that targets WebAssembly.
func guestCommand(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "go", args...)
	command.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=")
	return command
}

// Compile writes a package's module to a file.
func Compile(ctx context.Context, packagePath, wasmPath string) error {
	build := guestCommand(ctx, "build", "-buildmode=c-shared", "-buildvcs=false", "-o", wasmPath, packagePath)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", packagePath, err, output)
	}
	return nil
}
