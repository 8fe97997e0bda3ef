//! Runs the commands in `docs/recipes.md`, in the page's order, and checks what it promises of them.

use hubgate::sandbox::Sandbox;

use crate::support::fleet::{self, Workspace};
use crate::support::*;

/// Runs the page's next block of commands, and returns their output.
fn run_next<'a>(hub: &Hub, blocks: &mut impl Iterator<Item = &'a str>) -> String {
    let script = blocks.next().unwrap().replace("--image IMAGE", &format!("--outside localhost:{}", hub.sandbox.port));
    let programs = format!(
        "hubgate() {{ '{PROGRAM}' \"$@\"; }}; kubectl() {{ '{}' \"$@\"; }}",
        hub.sandbox.hub.kubectl_path().display()
    );
    let mut shell = std::process::Command::new("bash");
    shell
        .args(["-eo", "pipefail", "-c", &format!("{programs}\n{script}")])
        .env("KUBECONFIG", &hub.sandbox.hub.kubeconfig);
    Ran::of(shell.env("KUBECACHEDIR", hub.path("cache")), "").ok()
}

#[test]
fn every_recipe_works() {
    let mut blocks =
        include_str!("../../docs/recipes.md").split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut hub = Hub::on(Sandbox::without_hubgate(options("--observe --enable=fleet,ocm", "")).unwrap());
    let admin = hub.admin.clone();
    let workspace = Workspace { admin: admin.clone(), name: "fleet-default".into(), is_standalone: true };
    run_next(&hub, &mut blocks);
    hub.sandbox.serve().unwrap();
    let trial = workspace.register(&admin, "trial").ok();
    assert_has(&run_next(&hub, &mut blocks), &["WouldHold", "hold-the-rest"]);

    hub.sandbox.stop().unwrap();
    admin.delete(&workspace.path_of(&trial)).ok();
    hub.sandbox.options.features = vec!["--standalone=fleet".into()];
    hub.sandbox.install().unwrap();
    hub.sandbox.serve().unwrap();
    let token = workspace.token("stores");
    let old_box = workspace.join(&token, "store-17", "NewCluster");
    old_box.check_in(0);
    let request = workspace.held(&token, "store-17", "ClusterTaken");
    run_next(&hub, &mut blocks);
    let new_box = workspace.collect(&token, &request);
    old_box.is_cut_off();

    let values: Value = serde_saphyr::from_str(&decoded(&run_next(&hub, &mut blocks).lines().last().into())).unwrap();
    eventually(|| {
        when(token.post(&workspace.path("clusterregistrations?dryRun=All"), &fleet::registration("x")).code, |code| {
            [401, 403].contains(code)
        })
    });
    let token = admin.with_token(text(&values["token"]));
    new_box.still_works();

    run_next(&hub, &mut blocks);
    new_box.is_cut_off();
    let request = workspace.held(&token, "store-17", "Revoked");
    run_next(&hub, &mut blocks);
    let replacement = workspace.collect(&token, &request);

    run_next(&hub, &mut blocks);
    replacement.is_cut_off();
    assert_eq!(blocks.next(), None);
}
