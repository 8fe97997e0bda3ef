//! istiod, with the rights that an export gives it by default.

use std::io::{Read, Write};
use std::net::TcpStream;

use hubgate::sandbox::free_port;

use super::{Consumer, hub, install_crds, rotate_for_good};
use crate::peers;
use crate::support::delivery::{Export, Member};
use crate::support::*;

/// One of istiod's pages for debugging, which it serves to loopback without asking who calls.
fn debug_page(port: u16, page: &str) -> std::io::Result<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    write!(stream, "GET /debug/{page} HTTP/1.0\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response.split_once("\r\n\r\n").unwrap_or_default().1.into())
}

#[test]
fn a_remote_cluster_is_synced_before_and_after_a_rotation() {
    let folder = peers::folder("istio", &["pilot-discovery", "crd-all.gen.yaml"]);
    let (hub, member) = (hub(), Member::start());
    for plane in [&hub.sandbox.hub, &member.plane] {
        install_crds(plane, &folder.join("crd-all.gen.yaml"));
    }
    let export = Export::of_kind(&hub, "CredentialExport", "istio-system");
    export.create("ClusterAPI", json!({ "target": { "format": "Istio" } }));
    let (relay, kubeconfig) = member.relayed();
    export.cluster("east", &kubeconfig);
    let first = export.delivered("istio-remote-secret-east");
    export.client(&first).has_rights(&["list core services /"], &["create core pods /"]);

    let port = free_port().unwrap();
    let _istiod = Consumer::start(&hub, &folder.join("pilot-discovery"), |command| {
        command.env("POD_NAMESPACE", "istio-system").args([
            "discovery",
            "--clusterID=hub",
            "--httpsAddr=",
            "--ctrlz_port=0",
        ]);
        for flag in ["httpAddr", "grpcAddr", "secureGRPCAddr"] {
            command.arg(format!("--{flag}=127.0.0.1:{}", free_port().unwrap()));
        }
        command.arg(format!("--monitoringAddr=127.0.0.1:{port}")).arg("--kubeconfig").arg(&hub.sandbox.hub.kubeconfig)
    });
    let learns_of = |service: &str| {
        member.plane.run_kubectl(&format!("create service clusterip {service} --tcp=80"), "").unwrap();
        eventually(|| {
            when(debug_page(port, "registryz"), |page| page.as_ref().is_ok_and(|page| page.contains(service)))
        })
        .unwrap();
        eventually(|| {
            let clusters: Vec<Value> = serde_json::from_str(&debug_page(port, "clusterz").unwrap()).unwrap();
            when(clusters, |clusters| {
                clusters.iter().any(|cluster| cluster["id"] == "east" && cluster["syncStatus"] == "synced")
            })
        });
    };
    learns_of("before-rotation");
    // A watch outlives the token that opened it, so the way there is cut: istiod has to sign in again.
    rotate_for_good(&export, &first);
    relay.cut();
    relay.lead_to(&[member.port()]);
    learns_of("after-rotation");
}
