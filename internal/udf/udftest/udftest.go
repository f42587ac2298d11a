// Package udftest builds Go guests for tests, so that no binary is kept in git.
package udftest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"
)

// The import paths of the guests in this repository.
const (
	Guest   = "github.com/sessionizer/sessionizer/internal/udf/testdata/guest"
	Example = "github.com/sessionizer/sessionizer/examples/udf"
)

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

// Compile writes a package's module to a file.
func Compile(ctx context.Context, packagePath, wasmPath string) error {
	build := exec.CommandContext(ctx,
		"go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", wasmPath, packagePath)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", packagePath, err, output)
	}
	return nil
}
