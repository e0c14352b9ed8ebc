module github.com/podscale/podscale/test/tools/istio

go 1.26.0

// Only its CRDs are used, so `go mod tidy` would drop it.
require istio.io/api v1.32.0
