//! The chart and the manifests, from install to uninstall.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::clusters::{ARCHIVE, HUB, IMAGE, Release, TAG, WORKSPACE, load, released_checkout};
use crate::support::{Ran, assert_has, eventually, when};

const ROLLOUT: &str = "kubectl rollout status deployment/hubgate -n hubgate-system --timeout=180s";

fn make_token() {
    HUB.run(&format!(
        "kubectl apply -f docs/examples/token.yaml
        kubectl wait -n {WORKSPACE} clusterregistrationtoken/stores --for=jsonpath={{.status.secretName}}"
    ))
    .ok();
}

fn join() -> Ran {
    let folder = tempfile::tempdir().unwrap();
    HUB.run(&format!("hubgate join fleet --token stores --timeout 90s -o {}/kubeconfig", folder.path().display()))
}

/// Joins one cluster after another while `disturbance` runs, and returns the joins that failed.
fn failed_joins_during(disturbance: &str) -> Vec<Ran> {
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let joins = scope.spawn(|| {
            let joins = std::iter::from_fn(|| (!is_over.load(Ordering::Relaxed)).then(join));
            joins.collect::<Vec<_>>()
        });
        let disturbed = HUB.run(disturbance);
        is_over.store(true, Ordering::Relaxed);
        disturbed.ok();
        let (joined, failed): (Vec<_>, Vec<_>) = joins.join().unwrap().into_iter().partition(|ran| ran.code == Some(0));
        assert!(!joined.is_empty(), "{failed:#?}");
        failed
    })
}

fn purge() {
    HUB.run("hubgate uninstall --purge && kubectl wait namespace/hubgate-system --for=delete --timeout=120s").ok();
}

fn remove_joined_clusters() {
    HUB.run(&format!("kubectl delete clusters.fleet.cattle.io -n {WORKSPACE} --all")).ok();
}

#[test]
fn an_install_with_a_wrong_image_leaves_the_hub_as_it_was() {
    purge();
    let everything = "kubectl get crds -o name";
    let before = HUB.run(everything).ok();
    HUB.run(&format!("{} --rollback-on-failure --timeout 10s", Release::command("mistyped")))
        .fails("hubgate-image-check");

    eventually(|| when(HUB.traces_of_hubgate(), Vec::is_empty));
    assert_eq!(HUB.run(everything).ok(), before);
    assert_eq!(HUB.run("kubectl get secrets -n hubgate-system -l owner=helm -o name").ok(), "");
    HUB.run("kubectl create namespace passing && kubectl delete namespace passing --timeout=60s").ok();
}

#[test]
fn an_install_whose_server_cannot_start_is_rolled_back() {
    let flags = "--set 'extraArgs={--no-such-flag}' --rollback-on-failure --timeout 25s";
    HUB.run(&format!("{} {flags}", Release::command(TAG))).fails("has been uninstalled");
    eventually(|| when(HUB.traces_of_hubgate(), Vec::is_empty));
}

#[test]
fn joins_go_on_through_a_restart_a_killed_leader_an_upgrade_and_a_rollback() {
    let release = Release::install();
    make_token();
    for disturbance in [
        format!("kubectl rollout restart deployment/hubgate -n hubgate-system && {ROLLOUT}"),
        format!("{} --set 'extraArgs={{--log-level=debug}}'", Release::command(TAG)),
        "helm rollback hubgate -n hubgate-system --wait".into(),
    ] {
        let failed = failed_joins_during(&disturbance);
        assert!(failed.is_empty(), "{disturbance}: {failed:#?}");
    }

    let leader = "kubectl get lease hubgate -n hubgate-system -o jsonpath={.spec.holderIdentity}";
    let pods =
        "kubectl get pods -n hubgate-system -l app.kubernetes.io/name=hubgate -o jsonpath={.items[*].metadata.name}";
    let pod = eventually(|| {
        let holder = HUB.run(leader).ok();
        HUB.run(pods).ok().split(' ').find(|pod| holder.contains(pod)).map(str::to_owned).ok_or(holder)
    });
    let kill = format!("kubectl delete pod {pod} -n hubgate-system --force --grace-period=0 && sleep 10 && {ROLLOUT}");
    // A review that was on its way to that pod is refused, and an agent then asks again.
    for failed in failed_joins_during(&kill) {
        assert_has(&failed.err, &["failed calling webhook"]);
    }
    join().ok();
    assert!(!HUB.run(leader).ok().contains(&pod));

    remove_joined_clusters();
    release.uninstall();
}

#[test]
fn the_last_release_is_upgraded_and_rolled_back_to_with_its_clusters_intact() {
    purge();
    let (checkout, image) = (released_checkout(), format!("{IMAGE}-released"));
    load(&image, &format!("{checkout}/{ARCHIVE}"));
    let release = Release;
    HUB.run(&Release::command_for(&format!("{checkout}/charts/hubgate"), &format!("--set image.repository={image}")))
        .ok();
    make_token();
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = folder.path().join("early").display().to_string();
    eventually(|| {
        when(HUB.run(&format!("hubgate join fleet --token stores -o {kubeconfig}")), |ran| ran.code == Some(0))
    });

    for change in
        [Release::command(TAG), "helm rollback hubgate -n hubgate-system --wait".into(), Release::command(TAG)]
    {
        // The changelog says so, as the release's leader may lose its trust in a seal while the webhooks change.
        let failed = failed_joins_during(&format!("{change} && hubgate accept --all --held-for Unsealed"));
        assert!(failed.is_empty(), "{change}: {failed:#?}");
        HUB.run(&format!("kubectl --kubeconfig {kubeconfig} get bundledeployments")).ok();
        join().ok();
    }
    HUB.until_doctor_is_content();
    remove_joined_clusters();
    release.uninstall();
}

#[test]
fn the_chart_works_on_the_nodes_network() {
    let release = Release;
    // One replica, as the cluster may have one node.
    HUB.run(&format!(
        "{} --set hostNetwork=true,ports.https=10260,ports.metrics=10261,replicas=1",
        Release::command(TAG)
    ))
    .ok();
    HUB.until_doctor_is_content();
    make_token();
    join().ok();
    remove_joined_clusters();
    release.uninstall();
}

#[test]
fn the_manifests_work_on_the_nodes_network() {
    let flags = "--enable fleet,api --host-network --port 10260 --metrics-port 10261";
    // One replica, as the cluster may have one node.
    HUB.run(&format!(
        "hubgate manifests {flags} --image {IMAGE}:{TAG} | sed 's/replicas: 2/replicas: 1/' | kubectl apply -f -
        {ROLLOUT}"
    ))
    .ok();
    HUB.until_doctor_is_content();
    make_token();
    join().ok();
    assert_has(&HUB.run("kubectl get joinrequests").ok(), &["Granted"]);

    remove_joined_clusters();
    // Helm would not take over the CRDs that a plain uninstall leaves.
    purge();
    assert_eq!(HUB.traces_of_hubgate(), [] as [&str; 0]);
}
