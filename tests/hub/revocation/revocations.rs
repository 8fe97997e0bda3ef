//! What a revocation ends besides a cluster's rights, and how it fails.

use crate::support::fleet::{self, Workspace};
use crate::support::invitation::{Invited, OCM_NAMESPACE};
use crate::support::ocm::{self, CLUSTERS, CSRS};
use crate::support::*;

#[test]
fn a_fleet_account_that_cannot_be_deleted_is_left_no_rights_and_revoke_says_so() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "protected"));
    let agent = workspace.join(&workspace.token("stores"), "protected", "NewCluster");
    let account = format!("/api/v1/namespaces/{}/serviceaccounts/{}", agent.namespace, text(&agent.subject()["name"]));
    agent.client.has_rights(&[fleet::READ_CONTENT], &[]);
    let policy = hub.forbid("DELETE", &account);

    let revoke = format!("revoke protected/{}", agent.cluster);
    let failed = hub.hubgate(&revoke);
    assert_has(&failed.err, &["cannot delete ServiceAccount", "ValidatingAdmissionPolicy"]);
    failed.fails("is marked as revoked, but that is not complete");
    agent.client.get(&agent.bundles()).fails(403, "forbidden");
    assert!(!agent.client.can(fleet::READ_CONTENT));
    hub.admin.get(&fleet::credential_path(&agent.request)).fails(404, "not found");

    drop(policy);
    hub.hubgate(&revoke).quietly();
    hub.admin.get(&account).fails(404, "not found");
}

#[test]
fn the_token_of_a_revoked_cluster_admits_nobody_by_itself_until_it_is_made_again() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "exposed"));
    let (token, other) = (workspace.token("stores"), workspace.token("other"));
    let neighbour = workspace.join(&token, "exposed-neighbour", "NewCluster");
    workspace.join(&token, "exposed-till", "NewCluster");
    assert_has(&hub.hubgate("revoke exposed-till").quietly(), &["It may still have token stores"]);

    let request = workspace.held(&token, "exposed-disguise", "TokenExposed");
    hub.credential_is("token.exposed.stores", "Failing", "a revoked cluster may still have it");
    neighbour.still_works();
    workspace.join(&other, "exposed-elsewhere", "NewCluster");
    hub.hubgate("accept exposed-disguise").ok();
    workspace.collect(&token, &request);

    hub.admin.delete(&workspace.path("clusterregistrationtokens/stores")).ok();
    hub.admin.until_code("/api/v1/namespaces/exposed/secrets/stores", 404);
    workspace.join(&workspace.token("stores"), "exposed-newcomer", "NewCluster");
}

#[test]
fn a_revocation_ends_the_invitation_that_the_cluster_joined_by() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "uninvited"));
    let till = Invited::new(hub, "uninvited", "uninvited-till", "");
    let agent = workspace.join(&till.client, &till.client_id, "Invited");
    let plant = Invited::new(hub, OCM_NAMESPACE, "uninvited-plant", "--protocol ocm");
    let mut ocm_agent = ocm::Agent::new(hub, "uninvited-plant", "a");
    ocm_agent.caller = plant.client.clone();
    plant.client.post(CLUSTERS, &ocm::managed_cluster("uninvited-plant")).ok();
    ocm_agent.collect(&ocm_agent.ask());
    for invited in [&till, &plant] {
        invited.until_state("Claimed");
    }

    let said = hub.hubgate("revoke uninvited-till uninvited-plant").quietly();
    assert_has(&said, &["uninvited/uninvited-till has ended", "hubgate-system/uninvited-plant has ended"]);
    for (invited, cluster) in [(&till, &agent.cluster_path), (&plant, &ocm_agent.path)] {
        assert_eq!(hub.admin.get(&invited.path).ok()["status"]["message"], "its cluster was revoked");
        hub.admin.delete(cluster).ok();
    }
    let newcomer = ocm::Agent::new(hub, "uninvited-plant", "b").csr();
    for reply in [workspace.register(&till.client, &till.client_id), plant.client.post(CSRS, &newcomer)] {
        assert!([401, 403].contains(&reply.code), "{reply:?}");
    }
}

#[test]
fn a_grant_that_shows_up_after_its_cluster_was_revoked_is_taken_back() {
    let (hub, workspace) = (&*STANDALONE, Workspace::new(&STANDALONE, "belated"));
    let agent = workspace.join(&workspace.token("stores"), "belated", "NewCluster");
    hub.hubgate(&format!("revoke belated/{}", agent.cluster)).ok();
    let path = workspace.path_of(&workspace.held(&workspace.token("other"), "belated", "Revoked"));

    // As when the watch of registrations is behind that of Clusters.
    let granted = json!({ "status": { "granted": true, "clusterName": agent.cluster } });
    hub.admin.as_hubgate().patch(&format!("{path}/status"), granted).ok();
    hub.admin.until_code(&path, 404);
}
