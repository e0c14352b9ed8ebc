package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

// parseLog reads lines that begin with the kubelet's timestamp, with a duration such as 90s, or with neither.
func parseLog(log string) []provider.OutputLine {
	var lines []provider.OutputLine
	var at time.Time
	for text := range strings.Lines(log) {
		text = strings.TrimSuffix(text, "\n")
		first, rest, _ := strings.Cut(text, " ")
		if stamp, err := time.Parse(time.RFC3339Nano, first); err == nil {
			at = stamp
			text = rest
		} else if since, err := time.ParseDuration(first); err == nil {
			at = time.Unix(0, 0).Add(since)
			text = rest
		}
		lines = append(lines, provider.OutputLine{At: at, Text: Plain(text)})
	}
	return lines
}

// These are the logs of pods with Ray 2.54 and Dask 2026.8, as `kubectl logs --timestamps` prints them.
func TestTheCauseOfARealCrashIsFound(t *testing.T) {
	for name, want := range map[string]string{
		"ray-dashboard-timeout": "The dashboard on node slow failed with the following error: " +
			"RuntimeError: Module MetricsHead failed to start. Timeout after 30.0 seconds.",
		"ray-unknown-flag": "Error: No such option: --num-cpu (Possible options: --num-cpus, --num-gpus)",
		"ray-gcs-config":   "Received unexpected config parameter no_such",
		"ray-object-store": "ValueError: Attempting to cap object store memory usage at 1000 bytes, " +
			"but the minimum allowed is 78643200 bytes.",
		"dask-port-taken": "OSError: [Errno 98] Address already in use",
		"dask-preload":    "ModuleNotFoundError: No module named 'nosuch'",
	} {
		log, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
		if err != nil {
			t.Fatal(err)
		}
		if got := findCause(parseLog(string(log)), time.Time{}); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestTheCauseIsNeitherAnOldErrorNorAConsequence(t *testing.T) {
	const (
		ray       = "2030-01-01 00:00:00,000\tERROR services.py:1361 -- "
		rayCLI    = "2030-01-01 00:00:00,000\tERR scripts.py:1197 -- "
		dask      = "2030-01-01 00:00:00,000 - distributed.core - ERROR - "
		traceback = "Traceback (most recent call last):\n  File \"x.py\", line 1, in f\n    g()\n"
		from      = "\nThe above exception was the direct cause of the following exception:\n\n" + traceback
		during    = "\nDuring handling of the above exception, another exception occurred:\n\n" + traceback
		died      = rayCLI + "Some Ray subprocesses exited unexpectedly:\n" + rayCLI + "raylet [exit code=-9]\n" +
			rayCLI + "Remaining processes will be killed.\n"
	)
	for name, c := range map[string]struct {
		log   string
		ended time.Duration
		want  string
	}{
		"an empty log": {},
		"no error":     {log: "starting\nWARNING: low on disk\n0 errors\n"},
		"an error that the process outlived": {
			log: "0s " + dask + "Exception while handling op x\n" + traceback + "KeyError: 'x'\n", ended: time.Hour,
		},
		"only the list of what died": {
			log:  "0s " + ray + "an old error\n1h " + died,
			want: "Some Ray subprocesses exited unexpectedly: raylet [exit code=-9]",
		},
		"a client server that gave up": {
			log: strings.Replace(died, "raylet [exit code=-9]", "ray_client_server [exit code=1]", 1),
			want: "Some Ray subprocesses exited unexpectedly: ray_client_server [exit code=1]; " +
				"it gives up if the dashboard takes over 30 seconds to start, as on a head with too little CPU",
		},
		"an error before that list": {log: ray + "The disk is full\n" + died, want: "The disk is full"},
		"the later of two failures": {
			log: "0s " + dask + "first\n2m " + dask + "second\n" + dask + "third\n", want: "second",
		},
		"a start that timed out after an error": {
			log: ray + "No space left\nmore\n" + traceback +
				"Exception: The current node timed out during startup. This could happen because ...\n",
			want: "No space left",
		},
		"a failed check, and its stack": {
			log: "[2030-01-01 00:00:00,000 C 9 9] (raylet) grpc_server.cc:128:  Check failed: server_ Port in use\n" +
				"[2030-01-01 00:00:00,000 E 9 9] (raylet) logging.cc:1: *** SIGABRT received\n" + died,
			want: "Check failed: server_ Port in use",
		},
		"a crash while closing": {
			log: dask + "Failed to start preload\n" + traceback + "redis.exceptions.AuthFailed: no\n" +
				traceback + "asyncio.exceptions.CancelledError\n" + traceback + "RuntimeError: Event loop is closed\n",
			want: "Failed to start preload: redis.exceptions.AuthFailed: no",
		},
		"an exception that was handled, and one that was not": {
			log:  dask + "a task failed\n" + traceback + "KeyError: 1\n" + traceback + "MemoryError\n",
			want: "MemoryError",
		},
		"an exception from a handler": {
			log:  traceback + "KeyError: 'a'\n" + during + "ValueError: a is missing\n",
			want: "ValueError: a is missing",
		},
		"a wrapped exception without a message": {
			log:  traceback + "TimeoutError\n" + from + "OSError: no answer in 30 s\n",
			want: "OSError: no answer in 30 s",
		},
		"a program that is missing": {
			log: "bash: line 3: exec: ray: not found\n", want: "bash: line 3: exec: ray: not found",
		},
		"pip in a setup command": {
			log: "ERROR: Could not find a version that satisfies the requirement torhc\n" +
				"ERROR: No matching distribution found for torhc\n\n[notice] A new release of pip is available\n" +
				"podscale: setup command 1 failed with code 1\n",
			want: "setup command 1 failed with code 1: ERROR: No matching distribution found for torhc",
		},
		"a setup command with words of its own": {
			log: "ERROR: pip's dependency resolver does not know\nthe licence has run out\nlogout\n" +
				"podscale: setup command 2 failed with code 7\n",
			want: "setup command 2 failed with code 7: the licence has run out",
		},
		"standard output that arrives last": {
			log:  "logout\npodscale: setup command 1 failed with code 7\nno licence\n",
			want: "setup command 1 failed with code 7: no licence",
		},
		"a silent setup command": {
			log: "podscale: setup command 1 failed with code 1\n", want: "setup command 1 failed with code 1",
		},
	} {
		var ended time.Time
		if c.ended > 0 {
			ended = time.Unix(0, 0).Add(c.ended)
		}
		if got := findCause(parseLog(c.log), ended); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
