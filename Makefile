.PHONY: demo test interop chaos fuzz bench lint programs manifests

# The names of the long tests start with this.
CHAOS := chaos_
# Without their recordings, the tests that need them are reported as ignored.
RECORDED := $(if $(HUBGATE_TEST_VECTORS),--include-ignored --skip $(CHAOS))

demo: programs ## A narrated tour on a throwaway real hub
	cargo run --locked --quiet -- demo

test: programs ## Every test, on real control planes
	@for tool in argocd helm promtool; do hack/programs.sh $$tool >/dev/null || exit; done
	@# The flood tests hold more connections than the usual soft limit allows.
	@# Many tests wait for a timer, so one more runs at a time than there are cores.
	ulimit -n "$$(ulimit -Hn)" && cargo test --locked -- --test-threads $$(($$(nproc) + 1)) $(RECORDED)
	@# The benchmark at a small size, which asserts on hubgate's API calls.
	cargo test --locked --bench hub

interop: programs ## Joins and deliveries with other projects' own programs, from the folder in HUBGATE_TEST_PEERS; INTEROP=NAME picks tests
	@for tool in argocd helm; do hack/programs.sh $$tool >/dev/null || exit; done
	cargo test --locked --test interop --no-run
	@# Some of the programs listen on every interface, so they get a network that has only loopback.
	bwrap --dev-bind / / --unshare-net cargo test --frozen --test interop -- $(INTEROP)

chaos: programs ## The failure tests that take minutes
	cargo test --locked --test hub -- --ignored --nocapture $(CHAOS)

FUZZ_SECONDS ?= 60
fuzz: ## Each reader of outside input, and each decision, in turn; needs cargo-fuzz
	for target in review csr selector kubeconfig policy fleet ocm; do \
	  mkdir -p fuzz/corpus/$$target && cargo fuzz run --sanitizer none $(FUZZ_FLAGS) $$target fuzz/corpus/$$target fuzz/seeds/$$target \
	    -- -max_total_time=$(FUZZ_SECONDS) -timeout=5 -rss_limit_mb=1024 || exit; \
	done

bench: programs ## The figures in docs/performance.md; BENCH=--help lists the parts and options
	ulimit -n "$$(ulimit -Hn)" && cargo bench --locked --bench hub -- $(BENCH)

lint: ## rustfmt, clippy and shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets --test interop -- --deny warnings
	cargo clippy --locked --no-default-features -- --deny warnings
	shellcheck .ci/run hack/*.sh

programs: ## Fetch etcd, kube-apiserver, kube-controller-manager and kubectl
	@hack/programs.sh >/dev/null

manifests: ## Write manifests/ and the chart's parts from src/install/
	rm -f manifests/*.yaml
	cargo run --locked --quiet -- manifests --output-dir manifests
	cargo run --locked --quiet -- manifests --chart-parts >charts/hubgate/parts.yaml
