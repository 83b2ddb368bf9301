GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build test lint conformance faults bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/weir ./cmd/weir

# The race detector allocates, so the tests that count allocations and memory also run without it. Those that
# fill disks would take minutes under it. They are built as weir is, so that nothing is compiled again.
DISKS = ^TestFaults.*(Disk|Room|Fsync)
COUNTING = $(sort $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir=bench '^func Test\w*(Allocates|Memory)' .)))
test:
	go test -race -skip '$(DISKS)' ./...
	CGO_ENABLED=0 go test -trimpath -run 'Allocates|Memory|$(DISKS)' $(COUNTING)
	cd bench && go test -race ./...

# The fault tests at full length. KILLS is the number of kill -9 cycles; FAULTFLAGS takes -seed, -disk and -max-disk.
# ROUNDS is how often a cluster meets each fault; SYSTEMFLAGS takes -run, -faults, -seed, -keep, -race-weir and -rabbitmq.
KILLS ?= 200
ROUNDS ?= 1
faults:
	go test ./e2e -run '^TestFault' -v -count 1 -timeout 1h -kills $(KILLS) $(FAULTFLAGS)
	CGO_ENABLED=0 go test -trimpath ./e2e/faults -v -count 1 -timeout 2h -long -rounds $(ROUNDS) $(SYSTEMFLAGS)

lint:
	$(GOLANGCI_LINT) run
	cd bench && $(GOLANGCI_LINT) run
	cd conformance && npm ci && npm run check
	ruff check --no-cache examples && ruff format --no-cache --check examples/python
	mypy --strict --cache-dir /dev/null examples/python

conformance: build
	cd conformance && npm ci && node run.mjs ../bin/weir

bench: build
	cd bench && go run . -weir ../bin/weir $(BENCHFLAGS)
