package settings

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
)

// The values of [CompanionSpec.Preset].
const (
	PresetRedis       = "redis"
	PresetTensorBoard = "tensorboard"
)

// preset holds the defaults for a companion that runs a well-known program.
type preset struct {
	image    string
	port     int32
	dataPath string // where the companion's own volume is mounted
}

var presets = map[string]preset{
	PresetRedis:       {image: "redis:8.8", port: 6379, dataPath: "/data"},
	PresetTensorBoard: {image: "tensorflow/tensorflow:2.20.0", port: 6006},
}

// readPreset returns the companion's preset, or the zero value if it names none.
func (c *Companion) readPreset(r *report) preset {
	found, known := presets[c.Preset]
	if !known && c.Preset != "" {
		suggestion := document.Suggest(c.Preset, slices.Sorted(maps.Keys(presets)))
		r.fail(at(c.path, "preset"), "unknown preset %q%s", c.Preset, suggestion)
		return preset{image: "unknown"} // Any image will do to prevent a second problem about a missing one.
	}
	for key, given := range map[string]bool{
		"logs":               c.Logs != nil,
		"credentials_secret": c.CredentialsSecret != "",
		"credentials_key":    c.CredentialsKey != "",
	} {
		if given && c.Preset != PresetTensorBoard {
			r.fail(at(c.path, key), "is for preset: tensorboard")
		}
	}
	return found
}

// The schemes of log sources in object storage.
const (
	SchemeGCS = "gs"
	SchemeS3  = "s3"
)

// LogSource is a place from which TensorBoard reads logs.
type LogSource struct {
	// Run is the name under which TensorBoard shows the logs. It is unused if [Companion.HasOneLogDir] is true.
	Run string
	// Location is a bucket's URL, or a path in the container.
	Location string
	// BucketScheme is SchemeGCS or SchemeS3 for a bucket, and "" for a claim.
	BucketScheme string
	// Mount is the claim to mount. It is nil for a bucket, and if the container already has a mount at that path.
	Mount *Mount
}

// HasOneLogDir reports whether logs is a single source, as opposed to a map or a list of runs.
func (c *Companion) HasOneLogDir() bool { return c.Logs != nil && c.Logs.Kind == yaml.ScalarNode }

// readLogs checks a TensorBoard's logs, and sets c.LogSources.
func (p *Parsed) readLogs(r *report, c *Companion, mounts *mountList) {
	keys := at(c.path, "logs")
	switch {
	case c.HasOneLogDir():
		c.LogSources = []LogSource{p.readLogSource(r, keys, c.Logs.Value, mounts)}
	case c.Logs == nil || len(c.Logs.Content) == 0:
		r.fail(keys, "missing; name a shared volume, pvc://CLAIM/PATH, gs://BUCKET/PATH or s3://BUCKET/PATH")
	}
	addRun := func(key, run, text string) {
		source := p.readLogSource(r, at(keys, key), text, mounts)
		source.Run = run
		if strings.ContainsAny(run, ",:") || strings.HasPrefix(run, "/") || strings.Contains(source.Location, ",") {
			r.fail(at(keys, key),
				"TensorBoard takes no ',' in a run's name or path, and no ':' or leading '/' in its name")
		}
		c.LogSources = append(c.LogSources, source)
	}
	for run, text := range document.Entries(c.Logs) {
		addRun(run.Value, run.Value, text.Value)
	}
	// The runs of a list are named after their sources, without the scheme.
	for i, text := range document.Strings(c.Logs) {
		run := strings.Trim(text[strings.LastIndexByte(text, ':')+1:], "/")
		addRun(strconv.Itoa(i), run, text)
	}
}

// readLogSource checks one source. A claim is mounted whole, with no subPath: if that folder did not exist yet,
// the kubelet would create it, and the job that writes the logs would have no permission to write to it.
func (p *Parsed) readLogSource(r *report, keys []string, text string, mounts *mountList) LogSource {
	scheme, rest, isURL := strings.Cut(text, "://")
	if !isURL {
		scheme, rest = "", text
	}
	name, folder, _ := strings.Cut(rest, "/")
	claim := name
	switch {
	case name == "" || slices.Contains(strings.Split(folder, "/"), ".."):
		r.fail(keys, "%q is not VOLUME/PATH, pvc://CLAIM/PATH, gs://BUCKET/PATH or s3://BUCKET/PATH", text)
	case scheme == SchemeGCS || scheme == SchemeS3:
		return LogSource{Location: text, BucketScheme: scheme}
	case scheme == "pvc":
		p.addExistingClaim(r, keys, claim)
	case scheme == "":
		volume, _ := p.sharedVolume(r, keys, name)
		claim = volume.Claim
	default:
		r.fail(keys, "unknown scheme %q%s", scheme, document.Suggest(scheme, []string{"pvc", SchemeGCS, SchemeS3}))
	}
	mount := Mount{Claim: claim, Path: path.Join("/logs", cmp.Or(scheme, "volume"), name), ReadOnly: true}
	source := LogSource{Location: path.Join(mount.Path, folder)}
	if !slices.Contains(mounts.usedPaths, mount.Path) {
		mounts.add(r, keys, mount)
		source.Mount = &mount
	}
	return source
}
