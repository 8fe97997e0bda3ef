use std::sync::Arc;

use super::*;
use crate::integrations::ocm::certificate::CERTIFICATE;
use crate::integrations::ocm::decision::vetting;
use crate::integrations::ocm::decision::vetting::tests::csr_of;
use crate::join::policy::tests::NOW;
use crate::join::record::annotations::{DECIDED, GRANT, HOLDER, REVOKED, Record, Signature};
use crate::kinds::certificates::Csr;
use crate::kinds::core::Condition;
use crate::runtime::clock::DAY;
use Event::*;

/// What happens to one name. The leader brings the record up to date after each.
#[derive(Clone, Copy, Debug)]
enum Event {
    /// By an agent, under the webhooks.
    Created,
    /// By an operator or a restore.
    Planned,
    Claimed(&'static str),
    JoinedBeforeHubgate,
    /// Under a release whose holder record has no common name.
    JoinedEarlier(&'static str),
    Renewed(&'static str),
    /// By an operator, and not followed by a claim yet.
    Approved(&'static str),
    Revoked,
    Lifted,
    Deleted,
    RecordLost,
}

fn common_name(id: &str) -> String {
    vetting::describe(&csr_of(id)).unwrap().common_name
}

fn approved(id: &str) -> Csr {
    let mut csr = csr_of(id);
    csr.status.conditions.push(Condition::new("Approved", true, "", "", NOW));
    csr
}

fn after(events: &[Event]) -> (Vec<RecordedAgent>, Option<ManagedCluster>) {
    let mut agents = Vec::new();
    let mut stored = None;
    for event in events {
        let mut csrs = Vec::new();
        let cluster: &mut ManagedCluster = stored.get_or_insert_default();
        let mut annotate = |key: &str, value: String| _ = cluster.metadata.annotations.insert(key.into(), value);
        match *event {
            Created => annotate(GRANT, Stamp::default().text()),
            Planned => cluster.spec.hub_accepts_client = true,
            Claimed(id) => {
                let name = common_name(id);
                let has_predecessor = knows_another(&agents, &name);
                annotate(HOLDER, Holder { common_name: Some(name), has_predecessor, ..Default::default() }.text());
            }
            JoinedBeforeHubgate => cluster.status.conditions.push(Condition::new(JOINED, true, "", "", NOW)),
            JoinedEarlier(id) => {
                annotate(HOLDER, Holder::default().text());
                annotate(
                    CERTIFICATE,
                    format!(r#"{{"issued":"{NOW}","expires":"{NOW}","subject":"{}"}}"#, common_name(id)),
                );
            }
            Renewed(id) => {
                let mut csr = approved(id);
                csr.spec.username = common_name(id);
                csrs.push(Arc::new(csr));
            }
            Approved(id) => {
                let mut csr = approved(id);
                csr.metadata = csr.metadata.annotated(DECIDED, &Signature::new("operator", NOW, None).text());
                csrs.push(Arc::new(csr));
            }
            Revoked => annotate(REVOKED, String::new()),
            Lifted => _ = cluster.metadata.annotations.remove(REVOKED),
            Deleted => stored = None,
            RecordLost => agents.clear(),
        }
        agents = known_agents::merge(&agents, stored.as_ref(), &csrs, NOW);
        assert_eq!(known_agents::merge(&agents, stored.as_ref(), &csrs, NOW + DAY), agents, "{events:?} never settles");
    }
    (agents, stored)
}

#[test]
fn whoever_had_the_name_before_has_nothing() {
    // Which of the agents a, b and c have the rights, which are barred, and whether every add-on is closed.
    let table: &[(&[Event], &str, &str, bool)] = &[
        (&[Created], "abc", "", false),
        (&[Created, Approved("a")], "abc", "", false),
        (&[Created, Claimed("a"), Renewed("a"), Claimed("a")], "abc", "", false),
        (&[Created, Claimed("a"), Revoked], "", "a", false),
        (&[Created, Claimed("a"), Revoked, Lifted], "", "a", false),
        (&[Created, Claimed("a"), Revoked, Lifted, Claimed("a")], "", "a", false),
        (&[Created, Claimed("a"), Revoked, Lifted, Approved("b"), Claimed("b")], "b", "a", false),
        (&[Created, Claimed("a"), Claimed("b")], "b", "", false),
        (&[Created, Claimed("a"), Claimed("b"), Claimed("a")], "a", "", false),
        (&[Created, Claimed("a"), Claimed("b"), Revoked], "", "ab", false),
        (&[Created, Claimed("a"), Deleted], "", "", false),
        (&[Created, Claimed("a"), Deleted, Planned], "", "", false),
        (&[Created, Claimed("a"), Deleted, Created, Claimed("a")], "abc", "", false),
        (&[Created, Claimed("a"), Revoked, Deleted, Created, Claimed("b")], "b", "a", false),
        (&[Created, Claimed("a"), Claimed("b"), RecordLost], "b", "", true),
        (&[Created, Revoked, Lifted, Claimed("a")], "abc", "", false),
        (&[JoinedBeforeHubgate], "abc", "", false),
        (&[JoinedBeforeHubgate, Revoked, Lifted], "", "", true),
        (&[JoinedBeforeHubgate, Renewed("a"), Revoked], "", "a", true),
        (&[JoinedBeforeHubgate, Renewed("a"), Claimed("a")], "abc", "", false),
        (&[JoinedBeforeHubgate, Approved("b"), Claimed("b")], "b", "", true),
        (&[JoinedBeforeHubgate, Deleted, Created], "", "", true),
        (&[JoinedBeforeHubgate, Deleted, Planned], "abc", "", false),
        (&[JoinedEarlier("a")], "abc", "", false),
        (&[JoinedEarlier("a"), Revoked, Lifted, Claimed("b")], "b", "a", true),
        (&[Planned, Revoked, Lifted], "", "", true),
    ];
    for &(events, admitted, barred, is_all_closed) in table {
        let (agents, cluster) = after(events);
        let access = Access::of(&agents, cluster.as_ref(), NOW);
        let those = |is_one: &dyn Fn(&str) -> bool| -> String {
            ["a", "b", "c"].into_iter().filter(|id| is_one(&common_name(id))).collect()
        };
        let found =
            (those(&|name| access.admits(name)), those(&|name| is_barred(&agents, name)), access.add_ons.has("any"));
        assert_eq!(found, (admitted.into(), barred.into(), is_all_closed), "{events:?}");
    }
}

#[test]
fn an_add_on_is_closed_until_a_former_agents_certificate_has_expired() {
    let (mut agents, cluster) = after(&[Created, Claimed("a"), Claimed("b")]);
    agents[0].add_ons = [("metrics".into(), NOW + DAY)].into();
    agents[1].add_ons = [("metrics".into(), NOW + DAY * 9), ("logs".into(), NOW + DAY * 9)].into();
    let closed = Access::of(&agents, cluster.as_ref(), NOW).add_ons;
    assert_eq!((closed.has("metrics"), closed.has("logs"), closed.next_opening()), (true, false, Some(NOW + DAY)));
    assert!(closed.sentences()[0].contains(&format!("metrics has no rights under this name until {:.0}", NOW + DAY)));
    assert_eq!(Access::of(&agents, cluster.as_ref(), NOW + DAY).add_ons, ClosedAddOns::default());
}

#[test]
fn tokens_that_were_ended_during_a_restore_are_ended_again_when_the_agent_goes() {
    let (mut agents, _) = after(&[JoinedEarlier("a")]);
    agents[0].tokens_ended = true;
    for event in [Revoked, Claimed("b")] {
        let (_, cluster) = after(&[JoinedEarlier("a"), event]);
        assert!(!known_agents::merge(&agents, cluster.as_ref(), &[], NOW)[0].tokens_ended, "{event:?}");
    }
}

#[test]
fn a_revoked_agent_of_unknown_name_is_feared_until_its_certificate_has_expired() {
    let (unknown, _) = after(&[JoinedBeforeHubgate, Revoked, Deleted]);
    let (known, _) = after(&[JoinedBeforeHubgate, Renewed("a"), Revoked]);
    let cases = [(&unknown, NOW), (&unknown, NOW + DAY * 366), (&known, NOW)];
    assert_eq!(cases.map(|(agents, now)| known_agents::has_unbarred_agent(agents, now)), [true, false, false]);
}

#[test]
fn a_long_list_forgets_only_agents_that_nothing_depends_on() {
    let (_, cluster) = after(&[Created, Claimed("a")]);
    let former = |number: usize| RecordedAgent {
        common_name: number.to_string(),
        has_held: true,
        revoked: number == 0,
        tokens_ended: number != 1,
        ..Default::default()
    };
    let agents = known_agents::merge(&Vec::from_iter((0..40).map(former)), cluster.as_ref(), &[], NOW);
    let names: Vec<_> = agents.iter().map(|agent| agent.common_name.as_str()).collect();
    assert_eq!((names.len(), &names[..3], names[31]), (32, &["0", "1", "11"][..], common_name("a").as_str()));
}
