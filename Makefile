LINT_VERSION := v2.15.0
LINT := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/agentpay/bin/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: build test lint bench stores

build:
	CGO_ENABLED=0 go build -o bin/agentpay ./cmd/agentpay

test: stores
	go test -race -count=1 -timeout 15m ./...

lint: $(LINT)
	$(LINT) run ./...
	go vet ./...
	go mod tidy -diff

bench: stores
	go run ./cmd/bench

stores:
	@scripts/install-stores

$(LINT):
	GOBIN=$(dir $(LINT)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
