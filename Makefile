# The project's checks. CI calls these same targets, and "make help" lists them.
# ARGS goes to the tool behind a target, as in: make test ARGS='-run Rebalance'

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := build
.PHONY: build test test-integration test-kafka test-fuzz test-chaos test-deploy test-bench lint vet fuzz bench clean help

FUZZTIME ?= 1m

build: ## Build bin/sessionizer.
	go build -o bin/sessionizer ./cmd/sessionizer

test: ## Run the tests that need only Go. Results are cached.
	scripts/test $(ARGS)

test-integration: ## Run every test on a real Kafka and Redis, under the race detector.
	scripts/tools gcc chromium duckdb chdb python protoc -- scripts/servers run scripts/test --integration $(ARGS)

# The tests that have no subtest for real servers run too, on the fakes.
test-kafka: ## Run the service's tests on the real broker of KAFKA_VERSION, as in: make test-kafka KAFKA_VERSION=2.8.2
	scripts/servers run go test -count=1 -parallel 4 -timeout 30m -skip 'Simulat|/embedded|//embedded' $(ARGS) \
		./internal/service/... ./internal/kafka/broker ./internal/consume ./internal/emit ./internal/tools/preview \
		./cmd/sessionizer

test-fuzz: ## Give each fuzz target the same seeded mutations on every run.
	go run ./test/fuzz $(ARGS)

test-chaos: build ## Inject a few faults of each family into the real binary, and check its output.
	go run ./test/chaos -short -binary bin/sessionizer $(ARGS)

# The results depend on tools and servers that the test cache cannot see, hence -count=1.
test-deploy: ## Check the image, Compose, the Helm chart and the ways to install.
	scripts/tools helm docker-compose promtool -- scripts/servers run \
		go test -C test/deploy -count=1 -parallel 6 -timeout 20m . $(ARGS)

# The comparison mostly waits for commits, so it runs beside the other benchmark.
test-bench: build ## Run the benchmarks on a small input, to check that their results add up.
	scripts/servers run bash -ec ' \
		go run ./bench -events 20000 -partition 100 -rounds 1 & \
		go run ./bench/compare -scale 0.002 -engines sessionizer -binary bin/sessionizer || status=1; \
		wait $$! && exit $${status:-0}' >/dev/null

# golangci-lint finds cached reports by a package's content, but a report names its file by absolute path. So a cache
# that two checkouts share gives one of them reports on the other's files, which the exclusions then fail to match.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: vet ## Run go vet and golangci-lint on all code, tests included.
	go mod tidy -diff
	cd test/deploy && go mod tidy -diff
	scripts/tools golangci-lint -- golangci-lint run ./... $(ARGS)
	cd test/deploy && ../../scripts/tools golangci-lint -- golangci-lint run ./... $(ARGS)

# A package with assembly has other files on each architecture. The guests are built for WebAssembly.
assembly_packages = $(shell GOARCH=amd64 go list -f '{{if .SFiles}}{{.ImportPath}}{{end}}' ./...)
guest_packages = ./guest ./examples/udf $(shell find ./internal -type d -path '*/testdata/guest')

vet: ## Check types, also for arm64 and WebAssembly.
	go vet ./...
	go vet -C test/deploy ./...
	GOARCH=arm64 go vet $(assembly_packages)
	GOOS=wasip1 GOARCH=wasm go vet $(guest_packages)

fuzz: ## Fuzz each target for FUZZTIME, guided by coverage.
	go run ./test/fuzz -guided $(FUZZTIME) $(ARGS)

bench: ## Measure CPU and memory, on a real Kafka and Redis. It takes about 30 minutes.
	scripts/servers run go run ./bench $(ARGS)

clean: ## Stop the servers, and delete what the other targets built or installed.
	scripts/servers stop
	rm -rf bin dist .servers

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' Makefile
