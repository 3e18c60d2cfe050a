GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
TESTFLAGS ?=
BENCH ?= .
BENCHTIME ?= 200ms
BENCHROUNDS ?= 5
FUZZTIME ?= 30s
FUZZFLAGS = -fuzztime $(FUZZTIME) -fuzzminimizetime 1s

.PHONY: demo test lint vet e2e install-check bench fuzz generate

demo:
	@cd examples && go run ./demo

test:
	go test $(TESTFLAGS) ./...
	cd examples && go test $(TESTFLAGS) ./...

lint: vet
	$(GOLANGCI_LINT) run ./...
	cd examples && $(GOLANGCI_LINT) run ./...
	go mod tidy -diff
	cd examples && go mod tidy -diff

vet:
	go vet ./...
	cd examples && go vet -tags e2e ./...

e2e:
	assets=$$(hack/kube-assets.sh) && cd examples && \
		KUBEBUILDER_ASSETS=$$assets go test -tags e2e -run E2E -count=1 -v ./integration

install-check:
	hack/install-check/run.sh

# Whole rounds rather than -count, so that a burst of other load spoils at most one run of a case.
bench:
	for round in $$(seq $(BENCHROUNDS)); do \
		go test -run '^$$' -bench 'Call/$(BENCH)' -benchtime $(BENCHTIME) -timeout 0 ./otelwebhook; \
	done | awk -f hack/bench.awk

fuzz:
	go test -run '^$$' -fuzz FuzzScanner $(FUZZFLAGS) ./otelwebhook/internal/wire
	go test -run '^$$' -fuzz FuzzShortcut $(FUZZFLAGS) ./otelwebhook/internal/verdict
	go test -run '^$$' -fuzz FuzzHandler $(FUZZFLAGS) ./otelwebhook

generate:
	cd examples/monitoring && go run ./generate
