package install

import (
	"context"
	"fmt"
	"os"
)

// releaseCommit is the last release. Every compatibility test compares the checkout with it.
const releaseCommit = "900a374fc22a30a11957486cdbe2de57c7c670e4"

// ReleaseSource extracts the last release from git history, and returns the folder that holds its source.
func ReleaseSource(ctx context.Context) (string, error) {
	source := Cache("release")
	return source, once("release", releaseCommit, func() error {
		if _, err := run(ctx, Root(), "git", "cat-file", "-e", releaseCommit); err != nil {
			return fmt.Errorf("%w: the last release is not in this checkout's history; "+
				"in a shallow clone, run `git fetch --unshallow`: %v", ErrMissing, err)
		}
		if err := os.RemoveAll(source); err != nil {
			return err
		}
		if err := os.Mkdir(source, 0o755); err != nil {
			return err
		}
		archive := Cache("release.tar")
		defer os.Remove(archive)
		if _, err := run(ctx, Root(), "git", "archive", "--output", archive, releaseCommit); err != nil {
			return err
		}
		_, err := run(ctx, source, "tar", "-xf", archive)
		return err
	})
}

// ReleasePrograms builds the last release's podscale command and plugin, and returns the folder that holds them.
func ReleasePrograms(ctx context.Context) (string, error) {
	source, err := ReleaseSource(ctx)
	if err != nil {
		return "", err
	}
	programs := Cache("release-bin")
	return programs, once("release-bin", releaseCommit, func() error {
		// Without -buildvcs=false, Go would look for a version in the checkout that surrounds the cache.
		_, err := run(ctx, source, "go", "build", "-buildvcs=false", "-o", programs+"/", "./cmd/...")
		return err
	})
}
