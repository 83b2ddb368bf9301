# It and what it checks are built as weir is, for the same reason as below.
GOLANGCI_LINT ?= CGO_ENABLED=0 GOFLAGS="-trimpath $$(go env GOFLAGS)" go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build dist generate test fuzz lint dashboard conformance faults soak bench

build:
	CGO_ENABLED=0 go build -trimpath -o bin/weir ./cmd/weir

# Copies the comments in client and internal/config to where the schemas take their descriptions from.
generate:
	CGO_ENABLED=0 go test -trimpath ./internal/comments -update

DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	packaging/dist.sh "$(DIST)" $(PLATFORMS)

# Tests run with the race detector, but for those that measure memory, fill disks, make surges or put clusters through faults,
# which would take minutes under it. Those are built as weir is, so that nothing is compiled again. It allocates, so all counts are made without.
HEAVY = ^TestFaults.*(Disk|Room|Fsync)|^TestSystem|^TestRabbitMQ|Memory(IsBounded|LevelsOff)|BoundsMemory|Quorum|DeadNode|Strands|DoesNotFit|ForwardedPull|$(SURGES)
SURGES = DemoSale|Surge|FindsItsLimit|LosesNoTraffic|ColdStart
PLAIN = $(sort ./e2e/faults/ ./internal/bulkhead/ $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir=bench '^func Test\w*(Allocates|Memory)' .)))
GOTEST = go test -vet=off -parallel 4
test:
	$(GOTEST) -race -skip '$(HEAVY)' ./...
	CGO_ENABLED=0 $(GOTEST) -trimpath -run 'Allocates|Memory|$(HEAVY)' $(PLAIN)
	cd bench && $(GOTEST) -race ./...
	if command -v npm || [ "$$CI" = true ]; then $(MAKE) build && cd internal/dashboard/ui/test && npm ci && npm test; \
	else echo "skipping the dashboard's tests: npm is not installed"; fi

# The fault tests at full length. KILLS is the number of kill -9 cycles; FAULTFLAGS takes -seed, -disk and -max-disk.
# ROUNDS is how often a cluster meets each fault; SYSTEMFLAGS takes -run, -faults, -seed, -keep, -race-weir and -rabbitmq.
KILLS ?= 200
ROUNDS ?= 1
BUS_TESTS = $(shell grep -ho '^func Test\w*' $$(grep -l 'startBus(' e2e/*_test.go) | cut -c6- | paste -sd'|' -)
faults:
	go test ./e2e -run '^TestFault' -v -count 1 -timeout 1h -kills $(KILLS) $(FAULTFLAGS)
	CGO_ENABLED=0 go test -trimpath ./e2e -run '$(BUS_TESTS)' -count 1 -forwarded cluster
	CGO_ENABLED=0 go test -trimpath ./e2e/faults -v -count 1 -timeout 2h -long -rounds $(ROUNDS) $(SYSTEMFLAGS)

# Mixed traffic with reloads, purges and backend faults. Trends are judged from 30m on.
SOAKTIME ?= 30m
soak:
	CGO_ENABLED=0 go test -trimpath ./e2e/soak -run TestSoak -v -count 1 -timeout 0 -length $(SOAKTIME)

# Each fuzzer in turn. The tests run only their seeds, which include all that they have found.
FUZZTIME ?= 1m
fuzz:
	grep -ro --include='*_test.go' '^func Fuzz\w*' . | while IFS=': ' read -r file _ name; do \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit; done

lint:
	$(GOLANGCI_LINT) run
	cd bench && $(GOLANGCI_LINT) run
	cd conformance && npm ci && npm run check
	cd internal/dashboard/ui && npm ci && npm run check
	ruff check --no-cache examples && ruff format --no-cache --check examples/python
	mypy --strict --cache-dir /dev/null examples/python
	shellcheck packaging/*.sh packaging/deb/post* packaging/deb/prerm

# The bundle is committed, so that building weir needs no Node.js.
dashboard:
	cd internal/dashboard/ui && npm ci && npm run build

conformance: build
	cd conformance && npm ci && node run.mjs ../bin/weir

bench: build
	cd bench && go run . -weir ../bin/weir $(BENCHFLAGS)
