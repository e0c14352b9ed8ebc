// Package install fetches and builds what the sandbox runs, once, into the checkout's ignored .cache folder.
package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// ErrMissing marks a failure whose cause is the machine, such as a missing program, and not the code under test.
var ErrMissing = errors.New("this machine lacks something")

// ExitMissing is the sandbox command's exit code for ErrMissing.
const ExitMissing = 3

// Root returns the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", "..")
}

// Cache returns a path in the .cache folder, which it creates if necessary.
func Cache(parts ...string) string {
	folder := filepath.Join(Root(), ".cache")
	_ = os.MkdirAll(folder, 0o755) // if this fails, so does the caller's use of the path
	// Conda writes the resolved path into its scripts, so an image must hold the environment under that path.
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	return filepath.Join(append([]string{folder}, parts...)...)
}

// Environment installs the conda environment that a file describes, and returns its prefix.
func Environment(ctx context.Context, file string) (string, error) {
	pins, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	name := strings.TrimSuffix(filepath.Base(file), ".yml")
	prefix := Cache(name)
	// An environment works only at the prefix that it was made for, so it is installed again if the checkout moves.
	return prefix, once(name, prefix+string(pins), func() error {
		create, err := condaCreate()
		if err != nil {
			return err
		}
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		_, err = run(ctx, Root(), append(create, "--yes", "--quiet", "--prefix", prefix, "--file", file)...)
		return err
	})
}

func condaCreate() ([]string, error) {
	for _, command := range [][]string{
		{"micromamba", "create"},
		{"mamba", "env", "create"},
		{"conda", "env", "create"},
	} {
		if _, err := exec.LookPath(command[0]); err == nil {
			return command, nil
		}
	}
	return nil, fmt.Errorf("%w: the sandbox gets Kubernetes from conda-forge; "+
		"install micromamba, mamba or conda and put it on PATH", ErrMissing)
}

// Tool builds a program that a module under test/tools pins, and returns its path.
func Tool(ctx context.Context, folder, name, pkg string) (string, error) {
	tools := filepath.Join(Root(), "test", "tools", folder)
	pins, err := os.ReadFile(filepath.Join(tools, "go.mod"))
	if err != nil {
		return "", err
	}
	path := Cache("bin", name)
	return path, once(name, string(pins), func() error {
		_, err := run(ctx, tools, "go", "build", "-o", path, pkg)
		return err
	})
}

// OwnTool builds the program in a folder under test/tools, and returns its path.
func OwnTool(ctx context.Context, folder string) (string, error) {
	path := Cache("bin", folder)
	source := filepath.Join(Root(), "test", "tools", folder)
	_, err := run(ctx, source, "go", "build", "-buildvcs=false", "-o", path, ".")
	return path, err
}

// ModuleDir downloads a dependency of a module under test/tools, and returns its folder.
func ModuleDir(ctx context.Context, folder, module string) (string, error) {
	tools := filepath.Join(Root(), "test", "tools", folder)
	if _, err := run(ctx, tools, "go", "mod", "download", module); err != nil {
		return "", err
	}
	return run(ctx, tools, "go", "list", "-m", "-f", "{{.Dir}}", module)
}

// Build compiles packages of this checkout into a folder.
func Build(ctx context.Context, dir string, packages ...string) error {
	_, err := run(ctx, Root(), append([]string{"go", "build", "-o", dir + "/"}, packages...)...)
	return err
}

// once runs step unless it has succeeded before with the same inputs. Several processes may call it at the same time.
func once(name, inputs string, step func() error) error {
	stamp, err := lock(name + ".stamp")
	if err != nil {
		return err
	}
	defer stamp.Close()
	sum := sha256.Sum256([]byte(inputs))
	want := hex.EncodeToString(sum[:])
	if have, _ := os.ReadFile(stamp.Name()); string(have) == want {
		return nil
	}
	fmt.Fprintf(os.Stderr, "sandbox: setting up %s (first use only)\n", name)
	if err := errors.Join(stamp.Truncate(0), step()); err != nil {
		return err
	}
	_, err = stamp.WriteString(want)
	return err
}

// lock opens a file in the cache, and waits for an exclusive lock on it. Closing the file releases the lock.
func lock(name string) (*os.File, error) {
	file, err := os.OpenFile(Cache(name), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func run(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Stderr = &stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "DEBIAN_FRONTEND=noninteractive")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
