package autoscaler

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/provider"
)

// recompress returns the same content in other bytes, as another version of Go may.
func recompress(t *testing.T, archive []byte) []byte {
	content, err := gzip.NewReader(bytes.NewReader(archive))
	must(t, err)
	var other bytes.Buffer
	out, err := gzip.NewWriterLevel(&other, gzip.NoCompression)
	must(t, err)
	_, err = io.Copy(out, content)
	must(t, err)
	must(t, out.Close())
	return other.Bytes()
}

func TestMountsThatAnotherBuildCompressedReplaceNoNodeUntilTheyChange(t *testing.T) {
	mounted := filepath.Join(t.TempDir(), "code.py")
	must(t, os.WriteFile(mounted, []byte("first"), 0o600))
	r := newRig(t, plain+"file_mounts: {/code.py: "+mounted+"}\n"+
		"available_node_types: {w: {min_workers: 1, node_config: {image: busybox, command: [run]}}}")

	whole, err := r.bootstrapSpec(t.Context(), "")
	must(t, err)
	whole.Files = recompress(t, whole.Files)
	digest := sha256.Sum256(whole.Files)
	files := provider.Files{Digest: hex.EncodeToString(digest[:6]), Size: len(whole.Files)}
	whole.Templates[0].Process.Files = files
	whole.Record, err = record.New(r.file.Text, files, "")
	must(t, err)
	_, err = r.provider.Bootstrap(t.Context(), whole, provider.BootstrapOptions{})
	must(t, err)
	_, err = r.Wait(t.Context())
	must(t, err)
	before := fmt.Sprint(r.pods(workers))

	upAndWait := func() string {
		must(t, r.Up(t.Context(), UpOptions{}))
		_, err := r.Wait(t.Context())
		must(t, err)
		return fmt.Sprint(r.pods(workers))
	}
	equal(t, "the workers after up", upAndWait(), before)
	must(t, os.WriteFile(mounted, []byte("second"), 0o600))
	equal(t, "a changed file keeps the workers", upAndWait() == before, false)
}
