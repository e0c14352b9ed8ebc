// Package jobpack packs a job's inputs into one archive: its work folder, and the scripts that hold its variables and
// its command. So none of these appears in a pod's spec.
package jobpack

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	_ "embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/provider"
)

//go:embed packages.py
var packagesScript []byte

// maxText bounds a job's command and variables together. Ray hands the variables on in a single one, and Linux limits
// that to 128 KiB.
const maxText = 64 << 10

const installPackages = `podscale_packages=$("$(command -v python || echo python3)" ` +
	provider.JobScratchDir + `/packages.py) || exit
export PATH="` + provider.JobScratchDir + `/packages/bin:$PATH" ` +
	`PYTHONPATH="$podscale_packages${PYTHONPATH:+:$PYTHONPATH}"
`

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Inputs is a packed job.
type Inputs struct {
	Archive []byte
	// HasWork says that there is a work folder, a variable or a package.
	HasWork  bool
	Warnings []string
}

// Pack packs a job for a framework, which is nil for plain pods.
func Pack(ctx context.Context, id string, job config.Job, runsOn framework.Framework) (Inputs, error) {
	work, err := describe(id, job)
	if err != nil {
		return Inputs{}, err
	}
	var inputs Inputs
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	out := tar.NewWriter(compressed)
	if job.Workdir != "" {
		folder := &workdir{path: job.Workdir, packedSize: packed.Len}
		work.Files, err = folder.pack(ctx, out)
		inputs.Warnings = folder.warnings
	}
	if err != nil {
		return Inputs{}, err
	}
	files, err := scripts(work, runsOn)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name])), ModTime: time.Unix(1e9, 0)}
		_ = out.WriteHeader(header) // Close reports the error.
		_, _ = out.Write(files[name])
	}
	err = cmp.Or(err, out.Close(), compressed.Close())
	inputs.Archive = packed.Bytes()
	inputs.HasWork = work.Files != nil || len(work.Env)+len(work.Requirements) > 0
	return inputs, err
}

// describe checks a job, and returns all of its work except the files.
func describe(id string, job config.Job) (framework.Work, error) {
	text := strings.Join(job.Command, " ")
	for name, value := range job.Env {
		if !variableName.MatchString(name) {
			return framework.Work{}, provider.Errorf(provider.ErrInvalid,
				"%q is not a variable's name, which has letters, digits and '_', and does not begin with a digit", name)
		}
		text += name + value
	}
	switch {
	case strings.ContainsRune(text, 0):
		return framework.Work{}, provider.Errorf(provider.ErrInvalid, "a command or a variable cannot hold a zero byte")
	case len(text) > maxText:
		return framework.Work{}, provider.Errorf(provider.ErrInvalid,
			"the command and the variables are past the limit of %d KiB; put the rest in the work folder", maxText>>10)
	}
	requirements, err := readRequirements(job)
	return framework.Work{
		ID:           id,
		Command:      job.Command,
		Env:          job.Env,
		Requirements: requirements,
		RuntimeEnv:   job.RuntimeEnv,
		Metadata:     job.Metadata,
		Resources:    job.Resources,
	}, err
}

// scripts returns the files of the archive that are not the user's.
func scripts(work framework.Work, runsOn framework.Framework) (map[string][]byte, error) {
	launch := framework.Launch{Script: framework.MarkStarted + `exec "$@"`}
	if launcher, ok := runsOn.(framework.JobLauncher); ok {
		var err error
		launch, err = launcher.Launch(work)
		if err != nil {
			return nil, err
		}
	}
	files := map[string][]byte{}
	maps.Copy(files, launch.Files)

	prepare := `export PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}"` + "\n"
	for _, name := range slices.Sorted(maps.Keys(work.Env)) {
		prepare += "export " + name + "=" + shell.Word(work.Env[name]) + "\n"
	}
	if len(work.Requirements) > 0 && !launch.InstallsPackages {
		files["packages.py"] = packagesScript
		files["requirements.txt"] = []byte(strings.Join(work.Requirements, "\n") + "\n")
		prepare += installPackages
	}
	if work.Files != nil {
		prepare += "cd " + framework.JobWorkdir + " || exit\n"
		prepare += `export PYTHONPATH="` + framework.JobWorkdir + `${PYTHONPATH:+:$PYTHONPATH}"` + "\n"
	}
	files["prepare.sh"] = []byte(prepare)

	main := ". " + framework.JobPrepare + "\nset --"
	for _, word := range work.Command {
		main += " " + shell.Word(word)
	}
	files["main.sh"] = []byte(main + "\n" + launch.Script + "\n")
	return files, nil
}
