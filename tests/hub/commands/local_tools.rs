//! `manifests`, `sandbox`, `demo`, `join`, and how the control plane's programs are fetched.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::fleet::Workspace;
use crate::support::*;

pub fn offline(arguments: &str) -> Ran {
    Ran::of(Command::new(PROGRAM).args(arguments.split_whitespace()), "")
}

pub fn objects(yaml: &str) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]));
    objects
}

#[test]
fn the_manifests_folder_is_what_the_binary_prints_and_a_hub_takes_it() {
    let built = BESIDE.kubectl("kustomize manifests", "").quietly();
    assert!(objects(&built) == objects(&offline("manifests").quietly()), "run `make manifests`");
    // The namespace enforces restricted pod security, which warns about a Deployment that breaks it.
    let deployment = BESIDE.kubectl("apply --dry-run=server -f manifests/deployment.yaml", "").quietly();
    assert_has(&deployment, &["deployment.apps/hubgate created"]);
    BESIDE.kubectl("apply --dry-run=server --server-side --force-conflicts -k manifests", "").quietly();
}

#[test]
fn the_manifests_follow_the_flags() {
    let ocm = offline("manifests --enable ocm --standalone ocm").quietly();
    assert_has(&ocm, &["--enable=ocm", "--standalone=ocm", "kind: Deployment"]);
    assert!(
        ["hubgate:fleet", "clusterregistrations.hubgate.dev", "APIService", "caBundle"]
            .iter()
            .all(|part| !ocm.contains(part))
    );
    let outside = offline("manifests --outside hub.example.com:9443").quietly();
    assert_has(&outside, &["externalName: hub.example.com", "port: 9443"]);
    assert!(!outside.contains("kind: Deployment"));
    // Only the stand-alone one may change the rights that OCM would keep.
    let lines = |manifests: &str| manifests.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    let upkeep = "- clusterroles - clusterrolebindings - rolebindings verbs: - get - update - patch - delete";
    assert_eq!([&outside, &ocm].map(|manifests| lines(manifests).contains(upkeep)), [false, true]);
    assert_has(
        &offline("manifests --host-network --port 9443").quietly(),
        &["enforce: privileged", "--listen=0.0.0.0:9443"],
    );
    offline("manifests --host-network").fails("give --port too");
    offline("manifests --enable ocm --standalone fleet").fails("needs fleet in --enable");
    assert_has(&offline("manifests --outside nowhere").err, &["HOST:PORT"]);
}

#[test]
fn join_writes_a_private_kubeconfig_that_works() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "join"));
    workspace.token("stores");
    let (file, values) = (hub.path("joined.kubeconfig"), hub.path("values.yaml"));
    std::fs::write(&file, "an older file that everyone can read").unwrap();
    std::fs::write(&values, serde_saphyr::to_string(&workspace.values("stores")).unwrap()).unwrap();
    let join = |arguments: &str| hub.hubgate(&format!("join {arguments} -o {}", file.display()));
    let works = |resource: &str| {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        hub.kubectl(&format!("get {resource} --kubeconfig {}", file.display()), "").ok();
    };
    for caller in ["-n join --token stores", &format!("--values {}", values.display()), "-n join"] {
        join(&format!("fleet {caller} --label region=north")).ok();
        works("bundledeployments");
    }
    join(&format!("fleet -n join --token stores --client-id {}", "x".repeat(101))).fails("OversizedClientID");

    let ocm = format!("ocm --cluster joiner --kubeconfig {}", hub.sandbox.ocm_bootstrap().unwrap().display());
    join(&format!("{ocm} --timeout 2s")).fails("no credential within");
    works("bundledeployments");
    hub.hubgate("deny joiner").ok();
    std::thread::scope(|scope| {
        let joining = scope.spawn(|| join(&ocm));
        hub.hubgate("accept -c joiner --wait").ok();
        joining.join().unwrap().ok();
    });
    works("managedcluster joiner");
}

/// The processes whose working folder is `folder`.
fn processes_in(folder: &Path) -> Vec<std::ffi::OsString> {
    let is_there = |entry: &std::fs::DirEntry| {
        entry
            .path()
            .join("cwd")
            .read_link()
            .is_ok_and(|cwd| cwd.to_string_lossy().starts_with(&*folder.to_string_lossy()))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter(is_there).map(|entry| entry.file_name()).collect()
}

#[test]
fn the_sandbox_leaves_nothing_behind_however_it_ends() {
    for signal in ["INT", "KILL"] {
        let mut sandbox =
            Command::new(PROGRAM).arg("sandbox").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(sandbox.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let kubeconfig = Path::new(line.strip_prefix("export KUBECONFIG=").unwrap());
        let folder = kubeconfig.parent().unwrap();
        Client::from_kubeconfig(kubeconfig).get("/api/v1/namespaces/fleet-default/secrets/default").ok();
        assert_eq!(processes_in(folder).len(), 4);
        Ran::of(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", sandbox.id())]), "").ok();
        assert_eq!(sandbox.wait().unwrap().success(), signal == "INT");
        eventually(|| when((processes_in(folder), folder.exists()), |(left, exists)| left.is_empty() && !exists));
    }
}

#[test]
fn the_demo_runs_anywhere() {
    let told = Ran::of(Command::new(PROGRAM).arg("demo").current_dir("/"), "").ok();
    assert_has(
        &told,
        &[
            "may patch clusters/status",
            "Hold (ClusterTaken)",
            "ExtraGroup",
            "read its own ManagedCluster",
            "region=north,tier=edge",
            "kubectl get joinrequests",
            "rotated the token",
            "With Secret flux-member",
            "member-aso-secret has the new value",
            "ProjectSecret",
        ],
    );
}

#[test]
fn programs_from_the_official_releases_must_match_their_checksums() {
    const RELEASES: &str = r#"
        for tool in bash curl sha256sum tar gzip awk uname mkdir rm mv chmod flock touch; do ln -s "$(command -v $tool)" .; done
        for arch in amd64 arm64; do
          mkdir -p v1.34.3/bin/linux/$arch v3.6.4 etcd-v3.6.4-linux-$arch
          for program in kube-apiserver kube-controller-manager kubectl; do
            echo $program | tee v1.34.3/bin/linux/$arch/$program | sha256sum | cut -c1-64 > v1.34.3/bin/linux/$arch/$program.sha256
          done
          echo etcd > etcd-v3.6.4-linux-$arch/etcd && tar -czf v3.6.4/etcd-v3.6.4-linux-$arch.tar.gz etcd-v3.6.4-linux-$arch
        done
        cd v3.6.4 && sha256sum *.tar.gz > SHA256SUMS"#;
    let mirror = tempfile::tempdir().unwrap();
    let shell = |script: &str| Ran::of(Command::new("sh").args(["-ec", script]).current_dir(&mirror), "").ok();
    let fetch = |cache: &str| {
        let (mut script, url) = (Command::new("bash"), format!("file://{}", mirror.path().display()));
        script.env_remove("HUBGATE_TEST_KUBERNETES");
        script.arg("hack/programs.sh").env("PATH", mirror.path()).env("XDG_CACHE_HOME", mirror.path().join(cache));
        Ran::of(script.env("HUBGATE_KUBERNETES_RELEASES", &url).env("HUBGATE_ETCD_RELEASES", &url), "")
    };
    shell(RELEASES);
    let fetched: String = fetch("good").ok().lines().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert_eq!(fetched, "etcd\nkube-apiserver\nkube-controller-manager\nkubectl\n");
    shell("for file in v1.34.3/bin/linux/*/kubectl; do echo >> $file; done");
    fetch("bad").fails("kubectl does not match its published checksum");
    shell("for file in v3.6.4/*.tar.gz; do echo >> $file; done");
    fetch("bad").fails("tar.gz does not match its published checksum");
}
