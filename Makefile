# `make demo` and `make test` need only Go, make and npm. `make help` lists the rest.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
MODULES := agent collector e2e plugins shared
LDFLAGS := -s -w $(foreach p,shared/version plugins/sdk,-X github.com/outrigger-io/outrigger/$p.Version=$(VERSION))
PROGRAMS := ./agent/cmd/... ./collector/cmd/... ./plugins/cmd/...

# One set of flags for every target, so that they share the build cache. The
# programs are stripped, so compiling debug information would be wasted.
export CGO_ENABLED := 0
# grpcnotrace leaves out templates, which would make the linker keep every unused method.
export GOFLAGS := -tags=grpcnotrace -trimpath -buildvcs=false -gcflags=all=-dwarf=false
export PATH := $(PATH):/usr/sbin:$(CURDIR)/.tools/test/bin:$(CURDIR)/.tools/bench/bin:$(CURDIR)/.tools/lint/bin:$(CURDIR)/.tools/generate/bin

# The tools run faster with a lazy garbage collector.
GO := GOGC=400 go
TEST := $(GO) test -count=1 -vet=off -timeout 30m -exec $(CURDIR)/scripts/test-exec.sh
# The race detector needs a C compiler. Libraries build a third quicker without inlining.
RACE := $(if $(shell command -v cc),CGO_ENABLED=1 $(TEST) -race -gcflags='all=-dwarf=false -l' -gcflags='github.com/outrigger-io/...=-dwarf=false',$(TEST))
E2E := OUTRIGGER_BIN=$(CURDIR)/bin $(TEST)
ON_DISK := $(E2E) -exec 'env -u GOGC'
BENCHMARK := $(ON_DISK) -v -p 1 -timeout 2h -run '^$$' -bench '$(or $(BENCH),.)'
SKIPS := $(CURDIR)/.tools/skipped

.PHONY: build demo test test-unit test-e2e test-tools lint generate sdks chaos cluster-test bench clean help

build: ## Put the programs and the plugins in bin/
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS)

demo: build ## Watch an outage and the recovery; DEMO=--exit ends it afterwards
	bin/outrigger demo $(DEMO)

test: export OUTRIGGER_SKIP_LOG := $(SKIPS)
test: ## Run every test, and name any that were skipped
	@mkdir -p .tools && : > $(SKIPS)
	@$(MAKE) --no-print-directory -k test-unit test-e2e; code=$$?; sort -u $(SKIPS); exit $$code

# Many of these mostly wait, so more packages run at once than there are cores.
test-unit: test-tools ## Run the modules' own tests, under the race detector
	$(RACE) -p $$(($$(getconf _NPROCESSORS_ONLN) + 1)) $(foreach m,$(filter-out e2e,$(MODULES)),./$m/...)

test-e2e: build test-tools ## Run the black-box tests on the built programs
	$(E2E) ./e2e/...

# If the fetch fails, the tests that need the engine say why.
test-tools:
	@scripts/tools.sh test
	@scripts/tools.sh sdks
	-@$(GO) run ./collector/tools/fetch

lint: ## Run the linters, and check that each module builds alone
	@scripts/tools.sh lint
	$(GO) vet $(foreach m,$(MODULES),./$m/...)
	@for m in $(MODULES); do echo "GOWORK=off go build ./$$m/..."; GOWORK=off $(GO) -C $$m build ./... || exit 1; done
	@echo golangci-lint run; GOGC=400 golangci-lint run $(foreach m,$(MODULES),./$m/...)

generate: ## Regenerate the checked-in generated files
	@scripts/tools.sh generate
	go generate $(foreach m,$(MODULES),./$m/...)
	@$(MAKE) --no-print-directory build
	OUTRIGGER_UPDATE_MANUAL=1 $(E2E) -run '^TestReference' $(sort $(dir $(shell grep -rl --include='*_test.go' 'func TestReference' $(MODULES:%=./%))))

sdks: build test-tools ## Run the vendors' own SDKs through every scenario
	GOWORK=off $(GO) -C e2e/sdks/testdata/go build -o $(CURDIR)/.tools/sdks-go .
	$(E2E) -v -timeout 30m ./e2e/sdks -all

chaos: build test-tools ## Run the fault tests at length, and the proxy's with 1 GiB bodies
	$(ON_DISK) -v -timeout 2h ./e2e/chaos -long
	OUTRIGGER_TEST_HUGE=1 $(E2E) ./e2e/proxy

cluster-test: build test-tools ## Prove the chart in real pods; needs root, Debian and cgroup v1
	$(MAKE) images VERSION=test PLATFORMS=linux/$$(go env GOARCH) DIST=.tools/cluster/images
	e2e/cluster/prepare.sh
	$(GO) test -c -vet=off -o .tools/cluster/cluster.test ./e2e/cluster
	e2e/cluster/cluster.sh with $(CURDIR)/.tools/cluster/cluster.test -test.v -test.parallel 4 -test.timeout 30m $(ARGS)

bench: build ## Run the benchmarks; BENCH=REGEXP picks some, and ARGS go to those in e2e/bench
	@scripts/tools.sh bench
	$(BENCHMARK) ./e2e/bench $(ARGS)
	$(BENCHMARK) -benchtime 5x ./e2e/breaker ./agent/internal/gate
	$(BENCHMARK) -benchtime 5000x ./e2e/plugins
	$(BENCHMARK) -benchtime 20x ./collector/internal/ops -calls 1000000 -month 100000000
	$(BENCHMARK) -benchtime 20x ./collector/internal/ops -calls 10000000
	$(BENCHMARK) -benchtime 1x ./collector/internal/maintenance -remembered 10000000

clean: ## Remove what was built or installed here
	rm -rf bin dist .tools e2e/sdks/testdata/node/node_modules examples/stripe/node_modules

help:
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

include deploy/dist.mk
