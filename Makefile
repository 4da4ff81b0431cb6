# Programs are built without cgo. The race detector in `make test` needs it.
GOBUILD := CGO_ENABLED=0 go build -trimpath

TOOLHOST ?= go run ./cmd/toolhost

.PHONY: try build install test lint generate bench soak fuzz dist

build:
	$(GOBUILD) -o bin/ ./cmd/toolhost ./plugins/process-local ./plugins/process-shell ./plugins/process-sandbox ./plugins/process-remote

# toolhost never does without a sandbox by itself, so this chooses between two policies.
try:
	@policy=examples/sandbox.hcl; \
	if ! $(TOOLHOST) status --config $$policy >/dev/null 2>&1; then \
		echo "There is no sandbox here, so this runs unconfined. For the reason: $(TOOLHOST) status --config $$policy"; \
		policy=toolhost.hcl; \
	fi; \
	set -x; $(TOOLHOST) run --config $$policy --json -- go version

install:
	CGO_ENABLED=0 go install -trimpath ./cmd/toolhost

# Tests build and run the binaries, which the test cache cannot see. Many mostly wait.
test:
	go test -race -count 1 -parallel 6 -timeout 20m ./...

lint:
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	golangci-lint run

generate:
	go generate ./...

bench:
	go test -run '^$$' -bench Ratio -benchtime 1x -timeout 30m ./internal/acceptance ./redaction

soak:
	TOOLHOST_SOAK=1 go test -run Fault -count 1 -timeout 120m -v ./internal/acceptance

fuzz:
	scripts/fuzz $(FUZZTIME)

dist:
	scripts/dist
