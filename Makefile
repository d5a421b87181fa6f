# `make demo` and `make test` need only Go, make and npm. `make help` lists the rest.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
MODULES := agent collector e2e plugins shared
LDFLAGS := -s -w $(foreach p,shared/version plugins/sdk,-X github.com/outrigger-io/outrigger/$p.Version=$(VERSION))
PROGRAMS := ./agent/cmd/... ./collector/cmd/... ./plugins/cmd/...

# One set of flags for every target, so that they share the build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath -buildvcs=false
export PATH := $(PATH):$(CURDIR)/.tools/test/bin:$(CURDIR)/.tools/lint/bin:$(CURDIR)/.tools/generate/bin

# The race detector needs a C compiler.
RACE := $(if $(shell command -v cc),CGO_ENABLED=1 go test -race,go test)
E2E := OUTRIGGER_BIN=$(CURDIR)/bin go test -count=1
SKIPS := $(CURDIR)/.tools/skipped

.PHONY: build demo test test-unit test-e2e test-tools lint generate chaos bench clean help

build: ## Put the programs and the plugins in bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS)

demo: build ## Watch an outage and the recovery; DEMO=--exit ends it afterwards
	bin/outrigger demo $(DEMO)

test: export OUTRIGGER_SKIP_LOG := $(SKIPS)
test: ## Run every test, and name any that were skipped
	@mkdir -p .tools && : > $(SKIPS)
	@$(MAKE) --no-print-directory -k test-unit test-e2e; code=$$?; sort -u $(SKIPS); exit $$code

test-unit: test-tools ## Run the modules' own tests, under the race detector
	$(RACE) -count=1 -vet=off $(foreach m,$(filter-out e2e,$(MODULES)),./$m/...)

test-e2e: build test-tools ## Run the black-box tests on the built programs
	$(E2E) -vet=off ./e2e/...

test-tools:
	@scripts/tools.sh test

lint: ## Run the linters, and check that each module builds alone
	@scripts/tools.sh lint
	go vet $(foreach m,$(MODULES),./$m/...)
	@for m in $(MODULES); do echo "GOWORK=off go build ./$$m/..."; GOWORK=off go -C $$m build ./... || exit 1; done
	@echo golangci-lint run; golangci-lint run $(foreach m,$(MODULES),./$m/...)

generate: ## Regenerate the checked-in generated files
	@scripts/tools.sh generate
	go generate $(foreach m,$(MODULES),./$m/...)

chaos: build test-tools ## Run the fault tests at length
	$(E2E) -v -timeout 2h ./e2e/chaos -long

bench: build ## Run the benchmarks; BENCH=REGEXP picks some
	$(E2E) -timeout 2h -run '^$$' -bench '$(or $(BENCH),.)' -p 1 ./e2e/...

clean: ## Remove what was built or installed here
	rm -rf bin dist .tools

help:
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

include deploy/dist.mk
