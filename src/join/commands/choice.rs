//! Which clusters and invitations a `revoke` or a `retire` is about. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::anyhow;

use crate::join::invitation::{Invitation, InvitationState};
use crate::join::policy::glob;
use crate::join::protocol::Member;
use crate::join::record::annotations::{Reach, revocation_of};
use crate::join::record::audit::Audited;
use crate::join::record::cluster_record::ClusterName;
use crate::join::view::membership::Membership;
use crate::kinds::{Kind, Map, syntax};
use crate::text::quoted;

/// What the operator asked for.
pub struct Wanted<'a> {
    /// Names and globs. `None` means all, which the other fields narrow.
    pub names: Option<&'a [String]>,
    pub has_labels: &'a dyn Fn(&Map) -> bool,
    /// The clusters that have been silent for long enough, if only those are wanted.
    pub silent: Option<&'a BTreeSet<ClusterName>>,
    /// Whether to pick invitations alone, and leave every cluster as it is.
    pub only_invitations: bool,
    /// Whether the operator revokes, and may approve in every workspace.
    pub overrules_tenants: bool,
    /// What to add to the error for a name that means nothing.
    pub advice: &'a str,
}

/// What the hub has.
#[derive(Default)]
pub struct Candidates {
    pub members: Vec<Member>,
    pub invitations: Vec<Arc<Invitation>>,
    pub retired: Vec<Membership>,
}

#[derive(Default)]
pub struct Choice {
    pub members: Vec<Member>,
    /// The live invitations to end. Those of a chosen cluster end with it, and are not listed.
    pub invitations: Vec<Arc<Invitation>>,
    /// The open and claimed invitations of the chosen clusters.
    pub ending_with_members: Vec<Arc<Invitation>>,
    /// Whether the command also deletes the token that the members joined with.
    pub withdraws_token: bool,
    /// A sentence for each name that needs nothing more.
    pub done: Vec<String>,
    /// An error for each name that means nothing, or too much.
    pub errors: Vec<anyhow::Error>,
}

#[derive(Clone, Copy)]
enum Candidate<'a> {
    Member(&'a Member),
    Invitation(&'a Arc<Invitation>),
    Retired(&'a Membership),
}

impl Candidate<'_> {
    fn cluster_name(&self) -> ClusterName {
        match self {
            Self::Member(member) => ClusterName::of(member.protocol, &member.metadata),
            Self::Invitation(invitation) => invitation.cluster_name(),
            Self::Retired(former) => ClusterName::of(former.protocol, &former.metadata),
        }
    }

    fn names(&self) -> Vec<String> {
        match self {
            Self::Member(member) => member.names.clone(),
            Self::Invitation(it) => vec![it.name().into(), it.key().to_string(), it.client_id().into()],
            Self::Retired(former) => {
                vec![former.metadata.name.clone(), former.key().to_string(), former.client_id.clone()]
            }
        }
    }

    fn is_live(&self) -> bool {
        match self {
            Self::Member(_) => true,
            Self::Invitation(invitation) => !invitation.has_ended() || invitation.status.secret_name.is_some(),
            Self::Retired(_) => false,
        }
    }
}

/// Picks what is `wanted`. `blind_spot` ends the error for a name that means nothing, if the lists are not whole.
pub fn choose(wanted: &Wanted, candidates: &Candidates, blind_spot: &str) -> Choice {
    let members = candidates.members.iter().filter(|_| !wanted.only_invitations).map(Candidate::Member);
    let invitations = candidates.invitations.iter().map(Candidate::Invitation);
    let all: Vec<_> = members.chain(invitations).chain(candidates.retired.iter().map(Candidate::Retired)).collect();
    let mut choice = Choice::default();
    let picked = match wanted.names {
        Some(names) => pick_named(names, &all, wanted, blind_spot, &mut choice),
        None => (0..all.len()).collect(),
    };
    let picked = picked.into_iter().map(|index| all[index]).filter(|it| it.is_live() && passes(it, wanted));
    let mut chosen_clusters = BTreeSet::new();
    for candidate in picked {
        match candidate {
            Candidate::Member(member) => {
                chosen_clusters.insert(candidate.cluster_name());
                choice.members.push(member.clone());
            }
            Candidate::Invitation(invitation) if !chosen_clusters.contains(&invitation.cluster_name()) => {
                choice.invitations.push(invitation.clone());
            }
            Candidate::Invitation(_) | Candidate::Retired(_) => {}
        }
    }
    let unended = candidates.invitations.iter().filter(|invitation| !invitation.has_ended());
    choice.ending_with_members =
        unended.filter(|invitation| chosen_clusters.contains(&invitation.cluster_name())).cloned().collect();
    choice
}

/// The positions in `all` of what `names` mean. A name that is no glob must mean one cluster.
fn pick_named(
    names: &[String],
    all: &[Candidate],
    wanted: &Wanted,
    blind_spot: &str,
    choice: &mut Choice,
) -> BTreeSet<usize> {
    let mut by_name = BTreeMap::<String, BTreeSet<usize>>::new();
    for (index, candidate) in all.iter().enumerate() {
        for name in candidate.names().into_iter().filter(|name| !name.is_empty()) {
            by_name.entry(name).or_default().insert(index);
        }
    }
    let only_invitations = wanted.only_invitations;
    let what = if only_invitations { "invitation" } else { "cluster" };
    let mut picked = BTreeSet::new();
    for name in names {
        if name.contains('*') {
            let matching = by_name.iter().filter(|(known, _)| is_matched_by_glob(known, name));
            let matches: Vec<_> = matching.flat_map(|(_, positions)| positions).collect();
            if matches.is_empty() {
                choice.errors.push(anyhow!("no {what} matches {}{blind_spot}", quoted(name)));
            }
            picked.extend(matches);
            continue;
        }
        let called: Vec<_> = by_name.get(name).into_iter().flatten().copied().collect();
        let is_member = |index: &usize| matches!(all[*index], Candidate::Member(_));
        let has_member = called.iter().any(is_member);
        let live: Vec<_> =
            called.iter().copied().filter(|index| all[*index].is_live() && is_member(index) == has_member).collect();
        match (&live[..], called.last().map(|index| all[*index])) {
            ([one], _) => drop(picked.insert(*one)),
            ([_, _, ..], _) => {
                let keys: Vec<_> = live.iter().map(|index| all[*index].cluster_name().key.to_string()).collect();
                let (name, keys) = (quoted(name), keys.join(", "));
                choice.errors.push(anyhow!("{name} names several {what}s; name one of {keys}, or add --protocol"));
            }
            ([], Some(Candidate::Retired(former))) if wanted.overrules_tenants && is_a_tenants(former) => {
                choice.errors.push(anyhow!(
                    "{} was retired by a tenant, who may admit it again; to overrule that, create a Cluster of this name and revoke it",
                    former.key()
                ));
            }
            ([], Some(Candidate::Retired(former))) => {
                choice.done.push(format!("{} was revoked and deleted already", former.key()));
            }
            ([], Some(Candidate::Invitation(ended)))
                if only_invitations || ended.status.state != Some(InvitationState::Spent) =>
            {
                choice.done.push(format!("invitation {} has ended already", ended.key()));
            }
            ([], _) => {
                choice.errors.push(anyhow!("there is no {what} {}{blind_spot}; {}", quoted(name), wanted.advice))
            }
        }
    }
    picked
}

/// Whether a glob picks this name of a cluster. It must not do so by chance, as `04*` would by a random clientID and
/// `store*` by the workspace `stores`.
fn is_matched_by_glob(name: &str, pattern: &str) -> bool {
    glob(pattern, name) && !syntax::is_uid(name) && name.contains('/') == pattern.contains('/')
}

/// Whether a retired cluster's revocation is one that a tenant may lift.
pub fn is_a_tenants(retired: &Membership) -> bool {
    revocation_of(&retired.metadata).is_some_and(|revocation| revocation.reach == Some(Reach::Workspace))
}

fn passes(candidate: &Candidate, wanted: &Wanted) -> bool {
    match candidate {
        Candidate::Member(member) => {
            (wanted.has_labels)(&member.metadata.label_map())
                && wanted.silent.is_none_or(|silent| silent.contains(&candidate.cluster_name()))
        }
        // An invitation goes by its own labels, and by those that it would give its cluster.
        Candidate::Invitation(invitation) => {
            let mut labels = invitation.metadata.label_map();
            labels.extend(invitation.spec.labels.clone());
            wanted.silent.is_none() && (wanted.has_labels)(&labels)
        }
        Candidate::Retired(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::join::invitation::InvitationSpec;
    use crate::join::view::membership::Standing;
    use crate::kinds::protocol::Protocol;
    use crate::kinds::{Key, Meta};

    fn candidates() -> Candidates {
        let member = |key: &str, client_id: &str, region| {
            let Key { namespace, name } = Key::parse(key);
            let metadata = Meta::named(&namespace, &name).labelled("region", region);
            Member {
                protocol: Protocol::Fleet,
                metadata,
                names: vec![name, key.into(), client_id.into()],
                title: key.into(),
                is_imported: false,
            }
        };
        let invitation = |name, state| {
            let spec = InvitationSpec {
                labels: [("region".into(), "north".into())].into(),
                ..InvitationSpec::new(Protocol::Fleet)
            };
            let mut invitation = Invitation::new("a", name, spec);
            invitation.status.state = Some(state);
            Arc::new(invitation)
        };
        Candidates {
            members: vec![
                member("a/store-1", "0417", "north"),
                member("a/store-2", "04f70b9d-6cb1-4e0a-9d57-3f9a61c07be2", "south"),
                member("a/twin", "x*", "south"),
                member("b/twin", "xy", "south"),
            ],
            invitations: vec![
                invitation("store-1", InvitationState::Open),
                invitation("store-3", InvitationState::Open),
                invitation("store-4", InvitationState::Expired),
                invitation("store-6", InvitationState::Spent),
            ],
            retired: vec![Membership::new(Protocol::Fleet, &Meta::named("a", "store-5"), Standing::Retired)],
        }
    }

    #[test]
    fn names_add_up_and_the_other_flags_narrow() {
        let silent = [ClusterName::of(Protocol::Fleet, &Meta::named("a", "store-2"))].into();
        // The names, and which of a selector for the north, silence and --invitations is given.
        for (names, flag, expected) in [
            ("store-1 0417", "", "a/store-1"),
            ("store-3", "", "invitation store-3"),
            ("store-*", "", "a/store-1, a/store-2, invitation store-3"),
            ("store-*", "north", "a/store-1, invitation store-3"),
            ("", "north", "a/store-1, invitation store-3"),
            ("", "silent", "a/store-2"),
            ("store-1", "silent", ""),
            ("store-*", "invitations", "invitation store-1, invitation store-3"),
            ("store-2", "invitations", "there is no invitation \"store-2\" here"),
            ("store-6", "invitations", "invitation a/store-6 has ended already"),
            ("store-6", "", "there is no cluster \"store-6\" here"),
            (
                "store-4 store-5",
                "",
                "invitation a/store-4 has ended already, a/store-5 was revoked and deleted already",
            ),
            ("twin", "", "\"twin\" names several clusters"),
            ("b/twin", "", "b/twin"),
            ("x*", "", "a/twin, b/twin"),
            ("04*", "", "a/store-1"),
            ("04f70b9d-6cb1-4e0a-9d57-3f9a61c07be2", "", "a/store-2"),
            ("b/*", "", "b/twin"),
            ("b*", "", "no cluster matches \"b*\" here"),
            ("lab-* store-2", "", "a/store-2, no cluster matches \"lab-*\" here"),
        ] {
            let names: Vec<_> = names.split_whitespace().map(String::from).collect();
            let wanted = Wanted {
                names: Some(&names[..]).filter(|names| !names.is_empty()),
                has_labels: &|labels| flag != "north" || labels["region"] == "north",
                silent: (flag == "silent").then_some(&silent),
                only_invitations: flag == "invitations",
                overrules_tenants: false,
                advice: "",
            };
            let Choice { members, invitations, done, errors, .. } = choose(&wanted, &candidates(), " here");
            let mut found: Vec<_> = members.into_iter().map(|member| member.title).collect();
            found.extend(invitations.iter().map(|invitation| format!("invitation {}", invitation.name())));
            found.extend(done);
            found.extend(errors.iter().map(|error| error.to_string().split(';').next().unwrap().to_owned()));
            assert_eq!(found.join(", "), expected, "{names:?} {flag}");
        }
    }
}
