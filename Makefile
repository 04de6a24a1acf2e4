LINT_VERSION = 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# Extra flags for go test, as in: make test TESTFLAGS=-race
TESTFLAGS ?=

# Flags for the benchmark, as in: make bench BENCHFLAGS='--measures=bulk --seed=7'
BENCHFLAGS ?=

.PHONY: build demo dist test lint bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/invalidator ./cmd/invalidator

# Tests mostly wait for servers, so more of them run at once than a small machine has cores.
test:
	go test -parallel 4 -timeout 14m $(TESTFLAGS) ./...

lint:
	go vet ./...
	$(GOLANGCI_LINT) run

bench:
	go run ./integration/bench $(BENCHFLAGS)
	go test -run "^$$" -bench . ./cacheaside

# Not `go run`, which would not pass SIGTERM on to the demo.
demo: build
	CGO_ENABLED=0 go build -trimpath -o bin/demo ./deploy/demo
	@bin/demo

# As in: make dist VERSION=1.2.0 PLATFORMS=linux/amd64
dist: build
	deploy/package/build.sh

# As in: make soak SOAKFLAGS="-soak.seed 7 -soak.server mariadb"
SOAKFLAGS ?=

.PHONY: soak
soak:
	go test ./integration/faults -run TestSoak -v -count=1 -timeout 2h -soak.writes 1000000 -soak.faults 100 $(SOAKFLAGS)
