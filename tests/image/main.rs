//! The image that `make image` assembles, run as its Deployment would run it. `make test-image` builds it first.

#[allow(dead_code, unused_imports, reason = "the other suites use the rest")]
#[path = "../hub/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use hubgate::sandbox::{Sandbox, free_port};

use support::fleet::Workspace;
use support::*;

const ARCHIVE: &str = "oci-archive:target/hubgate-image.tar";
const ACCOUNT: &str = "var/run/secrets/kubernetes.io/serviceaccount";

fn skopeo(arguments: &[&str]) -> String {
    Ran::of(Command::new(tool("skopeo")).arg("--insecure-policy").args(arguments), "").ok()
}

fn image_config() -> Value {
    serde_json::from_str::<Value>(&skopeo(&["inspect", "--config", ARCHIVE])).unwrap()["config"].take()
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(text)
}

/// Unpacks it below `folder`, and returns its root and the paths of its files. skopeo checks each digest.
fn unpack(folder: &Path) -> (PathBuf, Vec<String>) {
    let (blobs, root) = (folder.join("blobs"), folder.join("root"));
    skopeo(&["copy", ARCHIVE, &format!("dir:{}", blobs.display())]);
    std::fs::create_dir(&root).unwrap();
    let manifest: Value = serde_json::from_slice(&std::fs::read(blobs.join("manifest.json")).unwrap()).unwrap();
    let layer = blobs.join(text(&manifest["layers"][0]["digest"]).trim_start_matches("sha256:"));
    let listing = Ran::of(Command::new("tar").arg("-xvzf").arg(layer).arg("-C").arg(&root), "").ok();
    (root, listing.lines().filter(|path| !path.ends_with('/')).map(|path| format!("/{path}")).collect())
}

fn probe(port: u16, path: &str) -> std::io::Result<String> {
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", port))?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response)
}

#[test]
fn the_dockerfile_says_what_the_image_has() {
    let last_stage = include_str!("../../Dockerfile").split_once("FROM scratch\n").unwrap().1;
    let mut said = BTreeMap::<_, Vec<_>>::new();
    for (instruction, rest) in last_stage.lines().filter_map(|line| line.split_once(' ')) {
        said.entry(instruction).or_default().push(rest);
    }
    let config = image_config();
    let copied: Vec<_> = said["COPY"].iter().map(|copy| copy.rsplit(' ').next().unwrap()).collect();
    assert_eq!(unpack(tempfile::tempdir().unwrap().path()).1, copied);
    assert_eq!(config["User"], said["USER"][0]);
    assert_eq!(config["Env"], json!([said["ENV"][0].replace('"', "")]));
    for (field, instruction) in [("Entrypoint", "ENTRYPOINT"), ("Cmd", "CMD")] {
        assert_eq!(config[field], serde_json::from_str::<Value>(said[instruction][0]).unwrap());
    }
    let ports: Value = said["EXPOSE"][0].split(' ').map(|port| (format!("{port}/tcp"), json!({}))).collect();
    assert_eq!(config["ExposedPorts"], ports);
    let labels: Value = said["LABEL"]
        .iter()
        .map(|label| label.split_once('=').unwrap())
        .map(|(key, value)| (key, value.trim_matches('"')))
        .collect();
    assert_eq!(with(config["Labels"].clone(), json!({ "org.opencontainers.image.revision": null })), labels);
}

#[test]
fn a_cluster_joins_through_the_image() {
    let hub = Hub::on(Sandbox::without_hubgate(options("--standalone=fleet", "")).unwrap());
    hub.sandbox.install().unwrap();
    let plane = &hub.sandbox.hub;
    let (root, _) = unpack(&plane.workdir.path);
    let account = root.join(ACCOUNT);
    std::fs::create_dir_all(&account).unwrap();
    let token = hub.kubectl("create token hubgate -n hubgate-system", "").ok();
    for (file, content) in [("token", token.trim()), ("ca.crt", &plane.authority), ("namespace", "hubgate-system")] {
        std::fs::write(account.join(file), content).unwrap();
    }
    for mount_point in ["proc", "dev"] {
        std::fs::create_dir(root.join(mount_point)).unwrap();
    }

    let manifests: Vec<Value> = serde_saphyr::from_multiple(&hub.hubgate("manifests --standalone=fleet").ok()).unwrap();
    let deployment = manifests.iter().find(|object| object["kind"] == "Deployment").unwrap();
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let (config, metrics_port) = (image_config(), free_port().unwrap());
    let (user, group) = text(&config["User"]).split_once(':').unwrap();
    let mut pod = Command::new("bwrap");
    pod.args([
        "--unshare-user",
        "--unshare-pid",
        "--die-with-parent",
        "--cap-drop",
        "ALL",
        "--uid",
        user,
        "--gid",
        group,
    ]);
    pod.arg("--ro-bind").arg(&root).args(["/", "--proc", "/proc", "--dev", "/dev", "--chdir", "/", "--clearenv"]);
    for (name, value) in [
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1".into()),
        ("KUBERNETES_SERVICE_PORT", plane.url.rsplit(':').next().unwrap().to_owned()),
        // A pod would have a network of its own.
        ("HUBGATE_LISTEN", format!("127.0.0.1:{}", hub.sandbox.port)),
        ("HUBGATE_METRICS_LISTEN", format!("127.0.0.1:{metrics_port}")),
    ] {
        pod.args(["--setenv", name, &value]);
    }
    pod.args(strings(&config["Entrypoint"])).args(strings(&container["args"]));
    let _pod = plane.workdir.spawn("hubgate", &mut pod).unwrap();
    for kind in ["livenessProbe", "readinessProbe"] {
        let path = text(&container[kind]["httpGet"]["path"]);
        let is_ok = |response: &String| response.split(' ').nth(1) == Some("200");
        eventually(|| probe(metrics_port, path).ok().filter(is_ok).ok_or_else(|| hub.log("hubgate")));
    }

    hub.admin.until_code("/apis/ops.hubgate.dev/v1alpha1/credentials", 200);
    let workspace = Workspace::new(&hub, "shops");
    workspace.join(&workspace.token("stores"), "till", "NewCluster").still_works();
}
