//! `hubgate accept`, with the flags of `clusteradm accept`.

use crate::support::ocm::*;
use crate::support::*;

fn is_accepted(agent: &Agent) -> bool {
    agent.caller.get(&agent.path).ok()["spec"]["hubAcceptsClient"] == true
}

#[test]
fn it_shows_what_it_approves_and_a_dry_run_changes_nothing() {
    let hub = &*BESIDE;
    let (agent, request) = Agent::arrive(hub, "shown");
    assert_has(
        &hub.hubgate("accept -c shown --dry-run").quietly(),
        &[&agent.common_name, BOOTSTRAP, &agent.fingerprint(), "(dry run)"],
    );
    assert_eq!((outcome(&hub.admin, &request), is_accepted(&agent)), ("Pending".into(), false));
    let kubeconfig = hub.sandbox.hub.kubeconfig.display();
    hub.hubgate(&format!("accept -c shown --kubeconfig {kubeconfig} --context missing")).fails("missing");
    let said = hub.hubgate(&format!("accept --cluster shown --kubeconfig {kubeconfig} --context hub")).quietly();
    assert_has(
        &said,
        &[&format!("CSR {} approved", name(&request)), "set hubAcceptsClient to true for managed cluster shown"],
    );
    agent.collect(&request);
    assert_has(
        &hub.hubgate("accept --clusters shown").quietly(),
        &["already approved", "hubAcceptsClient already set"],
    );
}

#[test]
fn with_rival_keys_it_changes_nothing_and_prints_the_command_for_each() {
    let hub = &*BESIDE;
    let (first, first_request) = Agent::arrive(hub, "rivals");
    let (mut twin, third) = (Agent::new(hub, "rivals", "a"), Agent::new(hub, "rivals", "b"));
    twin.caller = bootstrap_token(hub);
    let requests = [first_request, twin.ask(), third.ask()];
    let outcomes = || requests.each_ref().map(|request| outcome(&hub.admin, request));
    let said = hub.hubgate("accept -c rivals").fails("more than one key");
    hub.hubgate("accept -c rivals --skip-approve-check").fails("more than one key");
    hub.hubgate(&format!("accept -c rivals --requesters {}", first.common_name)).fails("more than one key");
    hub.hubgate("accept -c rivals --requesters nobody").fails("no CSR to approve");
    assert_eq!((outcomes(), is_accepted(&first)), (["Pending"; 3].map(String::from), false));

    let commands: Vec<_> =
        said.lines().filter_map(|line| line.split_once("to pick it: hubgate ")).map(|(_, command)| command).collect();
    assert_eq!(commands.len(), 3, "{said}");
    hub.hubgate(commands.iter().find(|command| command.contains(&twin.fingerprint())).unwrap()).ok();
    assert_eq!(outcomes(), ["Pending", "Approved", "Pending"]);
    hub.hubgate(&format!("accept -c rivals --requesters {}", third.common_name)).ok();
    assert_eq!(outcomes(), ["Pending", "Approved", "Approved"]);
}

#[test]
fn a_second_key_for_a_live_name_must_be_picked_even_when_the_first_csr_is_gone() {
    let hub = &*BESIDE;
    let (holder, _) = Agent::joined(hub, "live");
    hub.kubectl("delete csr -l open-cluster-management.io/cluster-name=live", "").ok();
    assert_eq!(verdict(&Agent::new(hub, "live", "b").ask()), "Hold/ClusterTaken");
    assert_has(&hub.hubgate("accept -c live").fails("more than one key"), &[&holder.fingerprint()]);
}

#[test]
fn an_unknown_caller_needs_skip_approve_check() {
    let hub = &*BESIDE;
    let mut agent = Agent::new(hub, "custom", "a");
    agent.caller = hub.admin.impersonating("provisioner", &["system:bootstrappers:managedcluster"]);
    agent.caller.post(CLUSTERS, &managed_cluster("custom")).ok();
    let request = agent.ask();
    assert_has(
        &hub.hubgate("accept -c custom").fails("no CSR to approve"),
        &["provisioner is not a bootstrap identity"],
    );
    assert!(!is_accepted(&agent));
    hub.hubgate("accept -c custom --skip-approve-check").ok();
    agent.collect(&request);
}

#[test]
fn it_waits_times_out_and_goes_on_after_a_failure() {
    let hub = &*BESIDE;
    hub.hubgate("accept -c never --wait --timeout 1").fails("timed out");
    assert_eq!(hub.hubgate("accept --clusters a,,b").code, Some(2));
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| hub.hubgate("accept -c late --wait"));
        std::thread::sleep(std::time::Duration::from_secs(1));
        let (agent, request) = Agent::arrive(hub, "late");
        waiting.join().unwrap().ok();
        agent.collect(&request);
    });
    let (agent, request) = Agent::arrive(hub, "present");
    hub.hubgate("accept --clusters absent,present").fails("there is no ManagedCluster absent");
    agent.collect(&request);
}

#[test]
fn a_cluster_with_an_aws_identity_is_accepted_without_a_csr() {
    let hub = &*BESIDE;
    let (aws, plain) = (Agent::new(hub, "eks", "a"), Agent::new(hub, "no-csr", "a"));
    let reply = aws.caller.post(
        CLUSTERS,
        &with(managed_cluster("eks"), annotations(json!({ ARN: "arn:aws:eks:eu-west-1:1:cluster/eks" }))),
    );
    assert_has(&reply.warnings, &["AwsIdentity"]);
    plain.caller.post(CLUSTERS, &managed_cluster("no-csr")).ok();
    assert_has(
        &hub.hubgate("accept -c eks,no-csr --reason checked").fails("no CSR to approve for cluster no-csr"),
        &["arn:aws:eks:eu-west-1"],
    );
    assert_eq!((is_accepted(&aws), is_accepted(&plain)), (true, false));
    let accepted = record(&hub.admin.get(&aws.path).ok(), "accepted");
    assert_eq!((&accepted["by"], &accepted["note"]), (&json!("admin"), &json!("checked")));
}
