//! The stored requests of several protocols, and which of them the names on a command line mean.

use std::collections::BTreeSet;

use anyhow::anyhow;

use crate::client::Client;
use crate::join::policy::glob;
use crate::join::protocol::lister::{Lister, LiveRequests, blind_spot};
use crate::join::protocol::options::Filters;
use crate::join::protocol::{Found, Inbox, NameMatch, Presence, Protocols, Target};
use crate::join::view::request::{JoinRequest, RequestState};
use crate::runtime::cache::{Caches, Watches};
use crate::text::{quoted, shell_word};

pub struct Inboxes {
    inboxes: Vec<Box<dyn Inbox>>,
    filters: Filters,
    /// Why a kind that exists could not be listed.
    pub forbidden: Vec<String>,
}

impl Inboxes {
    pub async fn read(hub: &Client, protocols: &Protocols, filters: &Filters) -> anyhow::Result<Self> {
        let mut lister = Lister::new(hub);
        let mut inboxes = Vec::new();
        for protocol in protocols.iter() {
            inboxes.push(protocol.read_inbox(&mut lister, filters).await?);
        }
        let forbidden = lister.finish()?;
        Ok(Self { inboxes, filters: filters.clone(), forbidden })
    }

    /// Every request that was listed, whether or not the filters keep it.
    pub fn requests(&self) -> Vec<JoinRequest> {
        self.inboxes.iter().flat_map(|inbox| inbox.requests()).collect()
    }

    /// Watches the kinds that could be listed, and waits until they have loaded. The caller keeps the watches alive.
    pub async fn watch(&self, hub: &Client) -> (LiveRequests, Watches) {
        let mut caches = Caches::new(hub);
        let mut live = LiveRequests::default();
        for inbox in &self.inboxes {
            inbox.watch(&mut caches, &mut live);
        }
        let watches = caches.start();
        watches.loaded().await;
        (live, watches)
    }

    /// The clusters that `names` mean: names of clusters or of requests, clientIDs, and globs. `None` means every held
    /// request. With `may_arrive`, a name may be that of a cluster which has not asked yet.
    pub fn resolve(&self, names: Option<BTreeSet<&str>>, may_arrive: bool) -> Vec<Found<Box<dyn Target>>> {
        let is_named = names.is_some();
        let candidates: Vec<_> = self.inboxes.iter().map(|inbox| self.kept_by_filters(&**inbox)).collect();
        let mut found = Vec::new();
        let mut matches_by_inbox: Vec<Vec<NameMatch>> = self.inboxes.iter().map(|_| Vec::new()).collect();
        for name in names.unwrap_or(["*"].into()) {
            let matches = self.match_name(name, &candidates, may_arrive);
            let clusters = self.count_clusters(&matches);
            if clusters == 0 && is_named {
                let blind_spot = blind_spot(&self.forbidden);
                let what = if name.contains('*') { "held request" } else { "request" };
                found.push(Err(anyhow!(
                    "no {what} matches {}{blind_spot}; `hubgate requests` lists them",
                    quoted(name)
                )));
            } else if clusters > 1 && !name.contains('*') {
                found.push(Err(anyhow!(
                    "{} can mean several clusters; add --protocol or --workspace, or use a request's name from `hubgate requests`",
                    shell_word(name)
                )));
            } else {
                for (earlier, matched) in matches_by_inbox.iter_mut().zip(matches) {
                    earlier.extend(matched);
                }
            }
        }
        for (inbox, matches) in self.inboxes.iter().zip(&matches_by_inbox) {
            found.extend(inbox.targets(matches).into_iter().map(Ok));
        }
        found
    }

    fn kept_by_filters(&self, inbox: &dyn Inbox) -> Vec<JoinRequest> {
        inbox.requests().into_iter().filter(|request| self.filters.keeps(request)).collect()
    }

    /// What `name` matches in each inbox. `candidates` has one entry for each inbox too.
    fn match_name<'a>(
        &self,
        name: &'a str,
        candidates: &'a [Vec<JoinRequest>],
        may_arrive: bool,
    ) -> Vec<Option<NameMatch<'a>>> {
        let name_kind = NameKind::of(name, candidates);
        let matches_a_request = candidates.iter().flatten().any(|request| name_kind.matches(name, request));
        let mut matches = Vec::new();
        for (inbox, candidates) in self.inboxes.iter().zip(candidates) {
            let requests: Vec<_> = candidates.iter().filter(|request| name_kind.matches(name, request)).collect();
            // A cluster whose request is long gone counts, so that a caller of another protocol cannot borrow its name.
            let counts = !requests.is_empty()
                || match inbox.presence(name) {
                    Presence::Known => true,
                    Presence::Possible => may_arrive || !matches_a_request,
                    Presence::Impossible => false,
                };
            matches.push(counts.then_some(NameMatch { name, is_bulk: name_kind == NameKind::Glob, requests }));
        }
        matches
    }

    fn count_clusters(&self, matches: &[Option<NameMatch>]) -> usize {
        self.inboxes.iter().zip(matches).map(|(inbox, matched)| inbox.targets(matched.as_slice()).len()).sum()
    }
}

/// How a name on the command line is read.
#[derive(Clone, Copy, PartialEq)]
enum NameKind {
    /// A request's name as `hubgate requests` shows it. That is exact, whatever clientID another caller has chosen.
    FullName,
    Glob,
    /// The name of a cluster or of a stored request, or a clientID.
    AnyName,
}

impl NameKind {
    fn of(name: &str, candidates: &[Vec<JoinRequest>]) -> Self {
        if candidates.iter().flatten().any(|request| request.metadata.name == name) {
            Self::FullName
        } else if name.contains('*') {
            Self::Glob
        } else {
            Self::AnyName
        }
    }

    fn matches(self, name: &str, request: &JoinRequest) -> bool {
        let spec = &request.spec;
        match self {
            Self::FullName => request.metadata.name == name,
            Self::Glob => {
                let matches_client_id = !spec.client_id.is_empty() && glob(name, &spec.client_id);
                request.status.state == RequestState::Held && (matches_client_id || glob(name, &spec.cluster))
            }
            Self::AnyName => spec.cluster == name || spec.client_id == name || spec.request == name,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::ready;

    use super::*;
    use crate::join::protocol::options::{AcceptOptions, DenyOptions};
    use crate::join::protocol::{CommandFuture, Messages};
    use crate::join::record::annotations::Stamp;
    use crate::kinds::Meta;
    use crate::kinds::protocol::Protocol;

    /// A protocol with one request for each cluster.
    struct Stub {
        prefix: &'static str,
        requests: &'static [(&'static str, RequestState)],
        presence: fn(&str) -> Presence,
    }

    impl Inbox for Stub {
        fn requests(&self) -> Vec<JoinRequest> {
            let request = |&(cluster, state): &(&str, RequestState)| {
                let stamp = Stamp { cluster: cluster.into(), ..Default::default() };
                JoinRequest::new(Protocol::Fleet, self.prefix, &Meta::named("", cluster), state, stamp, None)
            };
            self.requests.iter().map(request).collect()
        }

        fn watch(&self, _: &mut Caches, _: &mut LiveRequests) {}

        fn presence(&self, name: &str) -> Presence {
            (self.presence)(name)
        }

        fn targets(&self, matches: &[NameMatch]) -> Vec<Box<dyn Target>> {
            let clusters: usize = matches.iter().map(|matched| matched.requests.len().max(1)).sum();
            (0..clusters).map(|_| Box::new(Inert) as Box<dyn Target>).collect()
        }
    }

    struct Inert;

    impl Target for Inert {
        fn accept<'a>(&'a self, _: &'a Client, _: &'a AcceptOptions, _: &'a mut Messages) -> CommandFuture<'a> {
            ready(Ok(())).boxed_local()
        }

        fn deny<'a>(&'a self, _: &'a Client, _: &'a DenyOptions, _: &'a mut Messages) -> CommandFuture<'a> {
            ready(Ok(())).boxed_local()
        }
    }

    #[test]
    fn a_name_must_mean_one_cluster_across_all_protocols() {
        let first = Stub {
            prefix: "first",
            requests: &[
                ("shop", RequestState::Held),
                ("twin", RequestState::Held),
                ("old", RequestState::Held),
                ("in", RequestState::Granted),
            ],
            presence: |_| Presence::Impossible,
        };
        let second = Stub {
            prefix: "second",
            requests: &[("twin", RequestState::Held)],
            presence: |name| match name {
                "old" => Presence::Known,
                "shop" | "new" => Presence::Possible,
                _ => Presence::Impossible,
            },
        };
        let inboxes = Inboxes {
            inboxes: vec![Box::new(first), Box::new(second)],
            filters: Filters::default(),
            forbidden: vec![],
        };
        for (name, may_arrive, expected) in [
            ("shop", false, Ok(1)),
            ("shop", true, Err("several clusters")),
            ("new", false, Ok(1)),
            ("twin", false, Err("several clusters")),
            ("second.twin", false, Ok(1)),
            ("old", false, Err("several clusters")),
            ("*", false, Ok(4)),
            ("in", false, Ok(1)),
            ("in*", false, Err("no held request matches")),
        ] {
            let found = inboxes.resolve(Some([name].into()), may_arrive);
            match (found.into_iter().collect::<Result<Vec<_>, _>>(), expected) {
                (Ok(targets), Ok(count)) => assert_eq!(targets.len(), count, "{name}"),
                (Err(why), Err(part)) => assert!(why.to_string().contains(part), "{name}: {why}"),
                _ => panic!("{name}: expected {expected:?}"),
            }
        }
    }
}
