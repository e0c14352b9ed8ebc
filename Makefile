VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -s -w -X github.com/podscale/podscale/internal/version.stamped=$(VERSION)
SANDBOX := .cache/bin/sandbox
LINTERS := $(CURDIR)/.cache/linters/bin

.PHONY: build demo sandbox test lint generate image $(SANDBOX) linters

build:
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

$(SANDBOX):
	@CGO_ENABLED=0 go build -o $@ ./test/sandbox/cmd/sandbox

demo: $(SANDBOX)
	@$(SANDBOX) -install kubernetes
	@$(MAKE) --no-print-directory build
	@$(SANDBOX) examples/demo.sh

# TIER is node, control-plane or auto. It runs until Ctrl-C.
sandbox: $(SANDBOX) build
	@$(SANDBOX) -tier $(or $(TIER),auto)

# One package at a time: several start a Kubernetes of their own.
test: $(SANDBOX)
	@$(SANDBOX) -install kubernetes && : > .cache/skipped
	go test -race -count=1 -p 1 -timeout 60m ./...
	@cat .cache/skipped

linters: $(SANDBOX)
	@$(SANDBOX) -install linters

lint: linters
	CGO_ENABLED=0 go vet ./...
	CGO_ENABLED=0 $(LINTERS)/golangci-lint run
	$(LINTERS)/ruff check
	$(LINTERS)/ruff format --check
	$(LINTERS)/mypy

generate: linters
	CGO_ENABLED=0 $(LINTERS)/buf generate
	CGO_ENABLED=0 go run ./provider/kubernetes/internal/mkschema > docs/cluster.schema.json

# The autoscaler's image, into dist/. With IMAGE=REGISTRY/NAME:TAG it is pushed as well.
image:
	CGO_ENABLED=0 go run ./internal/mkimage -ldflags '$(LDFLAGS)' -out dist -push '$(IMAGE)'
