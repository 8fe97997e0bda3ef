.PHONY: demo test bench lint programs manifests

demo: programs ## A narrated tour on a throwaway real hub
	cargo run --locked --quiet -- demo

test: programs ## Every test, on real control planes
	@for tool in argocd helm promtool; do hack/programs.sh $$tool >/dev/null || exit; done
	cargo test --locked

bench: programs ## The figures in docs/performance.md
	cargo bench --locked --bench hub

lint: ## rustfmt, clippy and shellcheck
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo clippy --locked --no-default-features -- --deny warnings
	shellcheck .ci/run hack/*.sh

programs: ## Fetch etcd, kube-apiserver, kube-controller-manager and kubectl
	@hack/programs.sh >/dev/null

manifests: ## Write manifests/ from src/install/
	rm -f manifests/*.yaml
	cargo run --locked --quiet -- manifests --output-dir manifests
