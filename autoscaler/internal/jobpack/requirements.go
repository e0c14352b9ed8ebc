package jobpack

import (
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// maxRequirements leaves room beside the variables, since Ray hands both on together.
const maxRequirements = 48 << 10

var (
	// pathOption matches an option of pip whose value is a relative path, and localFile a requirement that is one.
	pathOption = regexp.MustCompile(
		`^(-[rcfe]\s*|--(?:requirement|constraint|find-links|editable)[=\s]\s*)([^/$\s:][^:]*)$`)
	localFile = regexp.MustCompile(`^()(\.[^:]*|[^/$\s:@-][^:@]*\.(?:whl|tar\.gz|zip))$`)
	comment   = regexp.MustCompile(`(^|\s)#.*`)
)

// readRequirements returns the job's requirements, one in each line. It makes the paths in them start at the work
// folder, because pip runs elsewhere.
func readRequirements(job config.Job) ([]string, error) {
	text := strings.Join(job.Packages, "\n")
	if job.PipFile != "" {
		var err error
		text, err = readText(job.PipFile)
		if err != nil {
			return nil, err
		}
	}
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		match := pathOption.FindStringSubmatch(line)
		if match == nil {
			match = localFile.FindStringSubmatch(line)
		}
		if match != nil && job.Workdir == "" {
			return nil, provider.Errorf(provider.ErrInvalid,
				"the requirement %q names a path on this machine; put that in a work folder, and pass --workdir", line)
		}
		if match != nil {
			line = match[1] + "${" + framework.WorkdirVariable + "}/" + match[2]
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	if len(strings.Join(lines, "\n")) > maxRequirements {
		return nil, provider.Errorf(provider.ErrInvalid, "the requirements are past the limit of %d KiB; keep them in "+
			"the work folder, and name that file in another with -r", maxRequirements>>10)
	}
	return lines, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", provider.Errorf(provider.ErrInvalid, "reading a file of the job: %w", err)
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, document.MaxBytes+1))
	switch {
	case err != nil:
		return "", provider.Errorf(provider.ErrInvalid, "reading a file of the job: %w", err)
	case len(raw) > document.MaxBytes:
		return "", provider.Errorf(provider.ErrInvalid, "%s is past the limit of 1 MiB for such a file", path)
	}
	text, problems := document.Normalize(raw)
	if len(problems) > 0 {
		return "", provider.Errorf(provider.ErrInvalid, "%s:%d: %s", path, problems[0].Line, problems[0].Message)
	}
	return string(text), nil
}
