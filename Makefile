.PHONY: demo test test-oldest image test-image interop e2e chaos fuzz bench lint programs manifests

# The names of the long tests start with this.
CHAOS := chaos_
# Without their recordings, the tests that need them are reported as ignored.
RECORDED := $(if $(HUBGATE_TEST_VECTORS),--include-ignored --skip $(CHAOS))
# The docs and the chart claim this minor version.
OLDEST_KUBERNETES := 1.30.3
STATIC := $(shell uname -m)-unknown-linux-musl
BENCHMARK := cargo bench --locked --bench hub $(if $(STATIC_BUILD),--profile dist --target $(STATIC))
# Some of the other projects' programs listen on every interface, so they get a network that has only loopback.
LOOPBACK_ALONE := bwrap --dev-bind / / --unshare-net

# The API servers take most of the tests' time, and much of that is their garbage collector's.
test interop chaos: export GOGC := 400
test interop chaos: export GOMEMLIMIT := 1GiB
# No test's data has to outlast a crash of the machine.
test interop chaos: export ETCD_UNSAFE_NO_FSYNC := true

demo: programs ## A narrated tour on a throwaway real hub
	cargo run --locked --quiet -- demo

test: programs ## The main suite, on real control planes
	@for tool in argocd helm promtool prometheus amtool alertmanager; do hack/programs.sh $$tool >/dev/null || exit; done
	@# The flood tests hold more connections than the usual soft limit allows.
	@# Many tests wait for a timer, so four more run at a time than there are cores.
	ulimit -n "$$(ulimit -Hn)" && cargo test --locked -- --test-threads $$(($$(nproc) + 4)) $(RECORDED)
	@# The benchmark at a small size, which asserts on hubgate's API calls.
	cargo test --locked --bench hub

test-oldest: ## The same on the oldest Kubernetes that hubgate supports
	HUBGATE_TEST_KUBERNETES=$(OLDEST_KUBERNETES) $(MAKE) test

image: ## target/hubgate-image.tar, an OCI archive; needs musl-gcc and Rust's musl target
	cargo build --profile dist --locked --no-default-features --target $(STATIC)
	hack/image.sh target/$(STATIC)/dist/hubgate $(if $(findstring aarch64,$(STATIC)),arm64,amd64) target/hubgate-image.tar

test-image: image programs ## Runs that image under bubblewrap, and joins a cluster through it
	cargo test --locked --test image

interop: programs ## Joins and deliveries with other projects' own programs, from the folder in HUBGATE_TEST_PEERS; INTEROP=NAME picks tests
	@for tool in argocd helm; do hack/programs.sh $$tool >/dev/null || exit; done
	cargo test --locked --test interop --no-run
	$(LOOPBACK_ALONE) cargo test --frozen --test interop -- $(INTEROP)

e2e: ## hubgate, Fleet and OCM as pods, on the clusters in HUBGATE_E2E_HUB and HUBGATE_E2E_MEMBER; E2E=NAME picks tests
	$(foreach name,HUB MEMBER LOAD FLEET_CHARTS RELEASE ADDRESS PAUSE REBUILD,$(if $(HUBGATE_E2E_$(name)),,$(error set HUBGATE_E2E_$(name), as CONTRIBUTING.md says)))
	$(foreach program,kubectl clusteradm,$(if $(shell command -v $(program)),,$(error put $(program) on the PATH)))
	$(MAKE) image
	cargo test --locked --test e2e -- --test-threads 1 $(E2E)

chaos: programs ## The failure tests that take minutes
	cargo test --locked --test hub -- --ignored --nocapture $(CHAOS)
	@# The benchmark's other parts at a small size. They fail on a write at rest, and on a credential that does not work.
	cargo test --locked --bench hub -- records returns scale members secrets parcels huge

FUZZ_SECONDS ?= 60
fuzz: ## Each reader of outside input, and each decision, in turn; needs cargo-fuzz
	for target in review csr selector kubeconfig member policy fleet ocm; do \
	  mkdir -p fuzz/corpus/$$target && cargo fuzz run --sanitizer none $(FUZZ_FLAGS) $$target fuzz/corpus/$$target fuzz/seeds/$$target \
	    -- -max_total_time=$(FUZZ_SECONDS) -timeout=5 -rss_limit_mb=1024 || exit; \
	done

bench: programs ## The figures in docs/performance.md; BENCH=--help lists the parts, and STATIC_BUILD=1 takes the image's build
	$(BENCHMARK) --no-run
	ulimit -n "$$(ulimit -Hn)" && $(if $(HUBGATE_TEST_PEERS),hack/programs.sh helm >/dev/null && $(LOOPBACK_ALONE)) $(BENCHMARK) -- $(BENCH)

lint: ## rustfmt, clippy, shellcheck, actionlint and cargo-deny
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	@# Beside --all-targets, cargo would ignore these names.
	cargo clippy --locked --test interop --test image --test e2e -- --deny warnings
	cargo clippy --locked --no-default-features -- --deny warnings
	shellcheck .ci/run hack/*.sh
	"$$(hack/programs.sh actionlint)" .github/workflows/*
	"$$(hack/programs.sh cargo-deny)" --locked check licenses bans sources

programs: ## Fetch etcd, kube-apiserver, kube-controller-manager and kubectl
	@hack/programs.sh >/dev/null

manifests: ## Write manifests/ from src/install/, and the chart's copies of the CRDs and the alerts
	rm -f manifests/*.yaml
	cargo run --locked --quiet -- manifests --output-dir manifests
	cargo run --locked --quiet -- manifests --chart-parts >charts/hubgate/files/crds.yaml
	cp monitoring/alerts.yaml charts/hubgate/files/
