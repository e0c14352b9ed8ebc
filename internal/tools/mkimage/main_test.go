package main

import (
	"io"
	"log"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestThePushedImageIsFoundByPlatformAndIsNotRoot(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	image := strings.TrimPrefix(server.URL, "http://") + "/podscale:test"
	if err := run([]string{runtime.GOARCH}, "-s -w", t.TempDir(), image); err != nil {
		t.Fatal(err)
	}
	config, err := crane.Config(image, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil || !strings.Contains(string(config), `"User":"65532:65532"`) {
		t.Errorf("got %s, %v", config, err)
	}
}
