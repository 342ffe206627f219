GOLANGCI_LINT := bin/golangci-lint-2.12.2
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := bin/apidiff-$(APIDIFF_VERSION)
# The commit whose exported Go API must keep working.
RELEASED := 1b86519

.PHONY: build demo test test-race test-dpdk test-debian13 test-vfio api lint fuzz generate deb clean

build:
	@scripts/install-deps build
	go build ./cmd/ingestd

demo: build
	./ingestd demo

# One package at a time: the live tests need the cores.
test:
	@scripts/install-deps test
	go test -count=1 -p 1 ./...

# The daemon that these tests start is built with the race detector too, whose own memory spoils one measure.
# Left alone, the detector would sleep for a second at each command's exit.
# The last line has the collector check itself, which finds memory that only unmanaged.Store has kept.
test-race: export GORACE := atexit_sleep_ms=0
test-race:
	@scripts/install-deps test
	go test -race -count=1 -p 1 -skip UnderAMebibyte ./internal/daemon/... ./internal/ingest/
	go test -race -count=1 -run 'RejectedReload|CannotJoin|NewSource|Hangup|ShareAGroup|JoinsAgain|FromResets' ./internal/test/e2e/
	go test -count=1 -exec "env GODEBUG=gccheckmark=1 GOGC=10" ./internal/engine/ ./internal/engine/video/pixels/

test-dpdk:
	@scripts/install-deps dpdk
	scripts/test-dpdk

# As root. Debian 13 has DPDK 24.11.
test-debian13:
	scripts/in-debian trixie make demo test-dpdk

api: $(APIDIFF)
	@scripts/install-deps build
	scripts/check-api $(CURDIR)/$(APIDIFF) $(RELEASED)

$(APIDIFF):
	GOBIN=$(CURDIR)/bin go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	mv bin/apidiff $@

test-vfio:
	@scripts/install-deps vfio
	go test -count=1 -timeout 15m -tags vfio ./internal/test/guest/

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet -tags vfio,systemd ./...
	go vet -tags purego ./internal/engine/video/... ./internal/engine/audio/
	go vet -C internal/engine/video/pixels/gen .
	$(GOLANGCI_LINT) run
	cd internal/engine/video/pixels/gen && $(CURDIR)/$(GOLANGCI_LINT) run

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
	mv bin/golangci-lint $@

# Runs every fuzzer for FUZZTIME.
FUZZTIME ?= 30s
fuzz:
	@set -e; grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z0-9]*' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x "$$(dirname "$$file")"; done

generate:
	go generate ./internal/engine/video/pixels/

deb:
	@scripts/install-deps deb
	scripts/build-deb

clean:
	rm -rf ingestd bin dist
