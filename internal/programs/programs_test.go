package programs

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/podscale/podscale/provider"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// install builds a stand-in for both programs as `go install` would: with its symbols, and with cgo or without.
func install(t *testing.T, cgo string) string {
	folder := t.TempDir()
	source := filepath.Join(folder, "main.go")
	const program = `package main; import ("net"; "os"); func main() { net.LookupPort("tcp", "1"); print(os.Args[1]) }`
	must(t, os.WriteFile(source, []byte(program), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(folder, command), source)
	build.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	must(t, os.Link(filepath.Join(folder, command), filepath.Join(folder, "podscale-provider-x")))
	return folder
}

func TestPackedProgramsAreSmallerAndNeedNoLibraryOfTheImage(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can run them")
	}
	for name, cgo := range map[string]string{"static": "0", "linked against the C library": "1"} {
		t.Run(name, func(t *testing.T) {
			folder, unpacked := install(t, cgo), t.TempDir()
			archive, err := Pack(t.Context(), folder, "x")
			must(t, err)
			if again, _ := Pack(t.Context(), folder, "x"); !bytes.Equal(again, archive) {
				t.Error("the same programs gave another archive")
			}
			untar := exec.CommandContext(t.Context(), "tar", "-xzf", "-", "-C", unpacked)
			untar.Stdin = bytes.NewReader(archive)
			must(t, untar.Run())
			for _, program := range []string{command, "podscale-provider-x"} {
				run := exec.CommandContext(t.Context(), filepath.Join(unpacked, program), "a word")
				out, err := run.CombinedOutput()
				if err != nil || string(out) != "a word" {
					t.Errorf("%s printed %q: %v", program, out, err)
				}
			}
			stripped := filepath.Join(unpacked, command)
			if cgo == "1" {
				stripped = filepath.Join(unpacked, "lib", command+".bin")
				lib := filepath.Join(unpacked, "lib")
				list := exec.CommandContext(t.Context(), lib+"/loader", "--library-path", lib, "--list", stripped)
				if out, _ := list.Output(); !strings.Contains(string(out), "=> "+lib+"/lib") {
					t.Errorf("it loads %s", out)
				}
			}
			before, beforeErr := os.Stat(filepath.Join(folder, command))
			after, afterErr := os.Stat(stripped)
			must(t, errors.Join(beforeErr, afterErr))
			if after.Size() > before.Size()*4/5 {
				t.Errorf("%d bytes became %d", before.Size(), after.Size())
			}
		})
	}
}

func TestOnAnotherSystemTheProgramsComeFromTheArchivesBesideIt(t *testing.T) {
	folder := t.TempDir()
	_, err := findIn(t.Context(), folder, "x", "darwin")
	if !errors.Is(err, provider.ErrNotFound) || !strings.Contains(err.Error(), "make programs BIN="+folder) {
		t.Errorf("with none: %v", err)
	}
	for _, architecture := range Architectures {
		must(t, os.WriteFile(filepath.Join(folder, ArchiveName("x", architecture)), []byte(architecture), 0o600))
	}
	found, err := findIn(t.Context(), folder, "x", "darwin")
	must(t, err)
	if len(found) != 2 || found[1].Architecture != "arm64" || string(found[1].Archive) != "arm64" {
		t.Errorf("found %q", found)
	}
}
