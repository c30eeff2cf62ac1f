CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
TOOLS := $(CACHE)/heddle/tools
LINTER_VERSION := v2.15.0
LINTER := $(TOOLS)/golangci-lint-$(LINTER_VERSION)/golangci-lint
VERSION := $(shell git describe --always --dirty 2>/dev/null || echo dev)
# The testbed needs root; building does not.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# That directory exists only where the machine's own Go is too old.
export PATH := $(TOOLS)/go/bin:$(PATH)
export CGO_ENABLED := 0
GO := env go
BUILD := $(GO) build -ldflags "-X main.version=$(VERSION)"
ANSIBLE_PACKAGES := ansible-core==2.19.15 ansible-lint==26.10.1
ANSIBLE := $(TOOLS)/ansible-2.19.15/bin
PREFIX := /usr/local
SLOW_TESTS := '^(TestBenchmarks|TestInterruptedPairedRunCleansUpAndResumes|TestKeystone|TestOffload|TestSharing|TestTwoClusters)$$'
NO_RACE_PACKAGES := ./coordinator/engine/... ./coordinator/policy/... ./bench ./bench/backend/... ./bench/experiment ./bench/report/... ./bench/trace ./bench/workload/... ./cmd/... ./test/golden
UNSHARE := unshare --net --uts --pid --fork --kill-child --mount-proc
on-hadoop = $(GO) test -tags integration -count 1 -timeout 60m -v -exec '$(SUDO) env HEDDLE_HADOOP=$(1)' ./test/

.PHONY: build install dist demo test lint test-unit test-properties vulncheck test-integration test-slow test-browser test-kerberos test-releases test-deploy test-faults test-soak test-shared test-scale test-hypervisors fuzz experiments deps go clean
.NOTPARALLEL:

build: go
	$(BUILD) -o bin/heddle ./cmd/heddle

install: build
	$(SUDO) scripts/install-files.sh bin/heddle $(PREFIX)

dist: build
	rm -rf dist
	for arch in amd64 arm64; do \
		GOOS=linux GOARCH=$$arch $(BUILD) -o dist/heddle-linux-$$arch ./cmd/heddle && scripts/build-deb.sh $$arch $(VERSION) || exit; \
	done
	cd dist && sha256sum heddle* >SHA256SUMS

demo: deps
	@mkdir -p runs
	$(SUDO) bin/heddle bench run demo --out runs/demo-$(shell date +%Y%m%d-%H%M%S)

test: lint test-unit test-integration

lint: go $(LINTER) $(ANSIBLE)/ansible-lint
	scripts/install-packages.sh shellcheck
	$(LINTER) run
	shellcheck .ci/run scripts/*.sh bench/backend/testbed/*.sh test/*/testdata/*.sh ansible/roles/*/files/*.sh
	cd ansible && PATH=$(ANSIBLE):$$PATH ansible-lint --config-file ../.ansible-lint </dev/null 2>&1

# The race detector needs cgo. To save time, only the nightly workflow applies it to NO_RACE_PACKAGES, which hold no daemon's goroutines.
test-unit: go
	@scripts/install-packages.sh gcc:build-essential
	@mkdir -p coverage
	CGO_ENABLED=1 $(GO) test -race -coverprofile coverage/race.out $$($(GO) list ./... | grep -vxF "$$($(GO) list $(NO_RACE_PACKAGES))")
	$(GO) test -covermode count -coverprofile coverage/other.out $(NO_RACE_PACKAGES)
	@tail -n +2 coverage/other.out | cat coverage/race.out - >coverage/unit.out
	@$(GO) tool cover -func coverage/unit.out | tail -n 1

# The property tests on a fresh seed, or on SEED to repeat a failure.
SEED := $(shell date +%s)

test-properties: go
	$(GO) test -count 1 ./coordinator/engine/ ./internal/hadoop/mapreduce/ -rapid.seed $(SEED) -rapid.checks 100

vulncheck: go
	$(GO) run golang.org/x/vuln/cmd/govulncheck@v1.10.0 ./...

test-integration: deps
	$(GO) test -tags integration -count 1 -p 1 -timeout 60m -v $(if $(SUDO),-exec $(SUDO)) -skip $(SLOW_TESTS) ./test/ ./internal/linux/cgroup/

# Every benchmark on real Hadoop and Hive, real Keystone, offloading, sharing, resuming a run, and the next three targets.
test-slow: deps test-browser test-kerberos test-deploy
	$(GO) test -tags integration,slow -count 1 -timeout 60m -v $(if $(SUDO),-exec $(SUDO)) -run $(SLOW_TESTS) ./test/

test-browser: build
	@scripts/install-packages.sh chromium
	$(GO) test -tags slow -count 1 ./test/browser/

test-kerberos: deps
	@scripts/install-packages.sh krb5kdc:krb5-kdc kadmin.local:krb5-admin-server
	bin/heddle testbed export bin/hadoop && rm -r bin/hadoop # The test has no route to Maven.
	$(GO) test -tags kerberos -count 1 -timeout 20m -v -exec '$(SUDO) env XDG_CACHE_HOME=$(CACHE) $(UNSHARE)' ./test/kerberos/

# The older releases of Hadoop, each with what it can run.
test-releases: deps
	$(call on-hadoop,3.4.2) -skip '^(TestBenchmarks|TestKeystone|TestOffload|TestTwoClusters)$$'
	$(call on-hadoop,3.3.5) -run '^(TestOneCluster|TestQueue|TestSharing)$$'
	$(call on-hadoop,3.2.4) -run '^TestWithoutResizing$$'

# The playbooks, over SSH, on hosts that are containers on this machine.
test-deploy: deps $(ANSIBLE)/ansible-lint
	@scripts/install-packages.sh debootstrap ssh:openssh-client
	$(GO) test -tags deploy -count 1 -timeout 60m -v $(if $(SUDO),-exec $(SUDO)) ./test/deploy/ -ansible $(ANSIBLE)

# FAULTS may hold -seed N, -faults N and -logs DIR.
test-faults: deps
	$(GO) test -tags integration,faults -count 1 -timeout 120m -v $(if $(SUDO),-exec $(SUDO)) -run '^TestFaults$$' ./test/ $(FAULTS)

test-soak: deps
	$(GO) test -tags integration,faults -count 1 -timeout 60m -v $(if $(SUDO),-exec $(SUDO)) -run '^TestSoak$$' ./test/

test-shared: deps
	$(GO) test -tags integration,shared -count 1 -timeout 60m -v $(if $(SUDO),-exec $(SUDO)) -run '^TestShared' ./test/

# YARN's Scheduler Load Simulator, with and without Heddle. It needs an idle machine. SCALE may hold -nodes N,M, -seed N, -first-arrival DURATION, -logs DIR and -control.
test-scale: deps
	$(GO) test -tags scale -count 1 -timeout 25m -v ./test/scale/ -download-only # The test has no route to Maven.
	$(GO) test -tags scale -count 1 -timeout 30m -v -exec '$(SUDO) env XDG_CACHE_HOME=$(CACHE) $(UNSHARE)' ./test/scale/ $(SCALE)

FUZZ_TIME := 30s

fuzz: go
	scripts/fuzz.sh $(FUZZ_TIME)

# Real Linux, Xen and libvirt under QEMU.
test-hypervisors: go
	@scripts/install-packages.sh qemu-system-x86_64:qemu-system-x86 cpio unshare:util-linux
	$(GO) test -tags hypervisors -count 1 -timeout 40m -v ./test/hypervisors/

# Every published figure. It takes many hours, and resumes if it is interrupted.
experiments: deps
	@mkdir -p runs
	for name in identical shared-cluster end-to-end locality locality-shared locality-fast locality-slow offload-low offload-medium offload-high offload-day \
		fairshare fairshare-micro colocate ordering ordering-batch combined calibration; do \
		$(SUDO) bin/heddle bench run $$name --out runs/$$name || exit; \
	done

deps: build
	@bin/heddle testbed setup

go:
	@scripts/install-go.sh $(TOOLS)

$(LINTER): | go
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

$(ANSIBLE)/ansible-lint:
	@scripts/install-packages.sh python3
	python3 -c 'import ensurepip' 2>/dev/null || scripts/install-packages.sh python3-venv
	python3 -m venv $(dir $(ANSIBLE))
	$(ANSIBLE)/pip install --quiet $(ANSIBLE_PACKAGES)

clean:
	rm -rf bin coverage dist
