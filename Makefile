VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= $(HOME)/.local
LDFLAGS := -s -w -X mcpedge/router/internal/version.Number=$(VERSION)
GOBUILD := CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)'
# The race detector needs a C compiler, which make test must do without.
RACE     = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: help build install run run-consul test test-all lint bench eval chaos clean

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/mcpedge and the sample nodes
	$(GOBUILD) -o bin/ ./router/cmd/mcpedge ./nodes/samples/cmd/sample-node

install: ## Put mcpedge into PREFIX/bin (default ~/.local)
	$(GOBUILD) -o '$(DESTDIR)$(PREFIX)/bin/' ./router/cmd/mcpedge
	@echo "Installed $(DESTDIR)$(PREFIX)/bin/mcpedge"

run: ## Run the gateway with four sample nodes, until Ctrl-C
	@scripts/start_all.sh

run-consul: ## The same, with the nodes found through Consul
	@scripts/start_all.sh --consul

test: ## Run the tests that need only Go
	go test $(RACE) -timeout 30m ./...

test-all: ## Run all tests, also those that need other programs (see .ci/install)
	go test -race -timeout 60m -tags external ./...

lint: ## Run the linters and type checkers
	go vet -tags external ./...
	golangci-lint run

bench: build ## Measure the gateway beside its baselines; ARGS=-h lists the options
	go run ./scripts/bench $(ARGS)

eval: build ## Measure search: make eval CATALOG=a.json[,b.json] QUERIES=q.jsonl
	go run ./scripts/eval -catalog '$(CATALOG)' -queries '$(QUERIES)' $(ARGS)

chaos: build ## Check a fleet under faults (needs consul)
	go run ./scripts/chaos $(ARGS)

clean: ## Remove what was built
	rm -rf bin dist
