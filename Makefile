VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -s -w -X github.com/podscale/podscale/internal/version.stamped=$(VERSION)
BIN := bin
SANDBOX := .cache/bin/sandbox
LINTERS := $(CURDIR)/.cache/linters/bin
# What the Python package makes its messages from.
DESCRIPTORS := $(LINTERS)/buf build --as-file-descriptor-set --exclude-source-info --path plugin/proto/v1 --path plugin/python/proto/host.proto

.PHONY: build version wheel demo sandbox test test-go test-python bench soak lint generate image $(SANDBOX) linters

build:
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o '$(BIN)/' ./cmd/...

version:
	@echo '$(VERSION)'

# GOOS and GOARCH choose another platform. The tools are this machine's all the same.
wheel:
	@env -u GOOS -u GOARCH $(MAKE) --no-print-directory linters
	cd plugin/python && $(LINTERS)/hatchling build --target wheel --directory '$(abspath $(or $(DIST),dist))'

$(SANDBOX):
	@CGO_ENABLED=0 go build -o $@ ./test/sandbox/cmd/sandbox

demo: $(SANDBOX)
	@$(SANDBOX) -install kubernetes
	@$(MAKE) --no-print-directory build
	@$(SANDBOX) examples/demo.sh

# TIER is node, control-plane or auto. It runs until Ctrl-C.
sandbox: $(SANDBOX) build
	@$(SANDBOX) -tier $(or $(TIER),auto)

test: $(SANDBOX)
	@$(SANDBOX) -install kubernetes && : > .cache/skipped
	@$(MAKE) --no-print-directory test-go test-python
	@cat .cache/skipped

# One package at a time: several start a Kubernetes of their own.
test-go:
	go test -race -count=1 -p 1 -timeout 60m ./...

test-python: $(SANDBOX)
	@$(SANDBOX) -install python
	$(SANDBOX) plugin/python/tests/run.sh $(PYTEST_FLAGS)

# BENCH chooses among them by a pattern.
bench:
	go test ./autoscaler/internal/plan -run '^$$' -bench LargePlan -count $(or $(ROUNDS),5)
	go test ./test/bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 2h -rounds $(or $(ROUNDS),5)

soak:
	go test ./test/soak -v -count=1 -timeout 2h -parallel 3 -seeds $(or $(SEEDS),1,2,3) -storm $(or $(STORM),60s)

linters: $(SANDBOX)
	@$(SANDBOX) -install linters

lint: linters
	CGO_ENABLED=0 go vet ./...
	CGO_ENABLED=0 $(LINTERS)/golangci-lint run
	$(LINTERS)/ruff check
	$(LINTERS)/ruff format --check
	$(LINTERS)/mypy
	$(DESCRIPTORS) -o - | cmp - plugin/python/podscale/_wire.binpb

generate: linters
	CGO_ENABLED=0 $(LINTERS)/buf generate --exclude-path plugin/python/proto/host.proto
	$(DESCRIPTORS) -o plugin/python/podscale/_wire.binpb
	CGO_ENABLED=0 go run ./provider/kubernetes/internal/mkschema > docs/cluster.schema.json

# The autoscaler's image, into dist/. With IMAGE=REGISTRY/NAME:TAG it is pushed as well.
image:
	CGO_ENABLED=0 go run ./internal/mkimage -ldflags '$(LDFLAGS)' -out dist -push '$(IMAGE)'
