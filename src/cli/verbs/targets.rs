//! Which clusters `accept` and `deny` mean.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::inbox::{Filters, Inbox};
use crate::cli::output::shell_word;
use crate::client::{Client, Edit, Scope};
use crate::integrations::fleet::registration::{self, Answer};
use crate::integrations::ocm::agent_csrs;
use crate::join::policy::glob;
use crate::join::records::{DECIDED, DECISION, REASON};
use crate::join::request::{JoinRequest, State};
use crate::kinds::certificates::Csr;
use crate::kinds::fleet::Registration;
use crate::kinds::ocm::CLUSTER_NAME;
use crate::kinds::{Kind, syntax};
use crate::text::quoted;

#[derive(clap::Args)]
#[group(id = "what", required = true, multiple = true)]
pub struct Names {
    /// A cluster's name, a Fleet clientID, or a request's name; * globs pick among held requests
    #[arg(value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    names: Vec<String>,
    /// The same, separated by commas
    #[arg(short, long, visible_alias = "cluster", value_delimiter = ',', value_name = "NAME,...", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    clusters: Vec<String>,
    /// Every held request that passes the filters
    #[arg(long, conflicts_with_all = ["names", "clusters"])]
    all: bool,
}

#[derive(Clone)]
pub struct FleetRequest {
    pub registration: Arc<Registration>,
    pub view: JoinRequest,
    /// Picked by a glob or `--all`, not by name.
    pub is_bulk: bool,
}

impl FleetRequest {
    /// Dropping the signature makes the webhook sign afresh, even if the answer stays the same.
    pub async fn answer(&self, hub: &Client, answer: Answer, reason: Option<&str>) -> anyhow::Result<()> {
        // The webhook puts its signature in place of this, even if the answer is the same as before.
        const UNSIGNED: Option<&str> = Some("unsigned");
        let request = &*self.registration;
        let edit = |answer, reason, signature| {
            let answered = Edit::of(&request.metadata).annotation(DECISION, answer).annotation(REASON, reason);
            answered.annotation(DECIDED, signature)
        };
        let stored = hub.edit(request, &edit(Some(answer.text()), reason, UNSIGNED)).await?;
        if stored.metadata.annotation(DECIDED) == UNSIGNED {
            let before = |key| request.metadata.annotation(key);
            hub.edit(request, &edit(before(DECISION), before(REASON), before(DECIDED))).await?;
            anyhow::bail!("hubgate's webhooks did not sign the decision, so it would not count; run `hubgate doctor`");
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let JoinRequest { metadata, spec, .. } = &self.view;
        format!("{} (clientID {}, from {})", metadata.name, quoted(&spec.client_id), quoted(&spec.requester))
    }
}

#[derive(Clone)]
pub enum Target {
    /// The requests for one clientID in one workspace, oldest first.
    Fleet(Vec<FleetRequest>),
    Ocm(OcmTarget),
    /// A name that means nothing, or too much.
    Unclear(String),
}

#[derive(Clone, Default)]
pub struct OcmTarget {
    pub cluster: String,
    /// Set if one CSR was named.
    pub csr: Option<String>,
    /// The requests that were meant, if that is not all of the cluster's. The others still count as rivals.
    only: Option<Vec<JoinRequest>>,
    pub is_bulk: bool,
}

impl OcmTarget {
    pub async fn csrs(&self, hub: &Client) -> anyhow::Result<Vec<Csr>> {
        let selector = format!("{},{CLUSTER_NAME}={}", agent_csrs().labels.unwrap_or_default(), self.cluster);
        Ok(hub
            .list_where(&Scope::all().labelled(selector), |csr: &Csr| {
                self.csr.as_ref().is_none_or(|name| name == csr.name())
            })
            .await?)
    }

    pub fn means(&self, csr: &Csr) -> bool {
        self.only.as_ref().is_none_or(|meant| meant.iter().any(|request| request.spec.request == csr.name()))
    }

    pub fn requests(&self) -> &[JoinRequest] {
        self.only.as_deref().unwrap_or_default()
    }
}

#[derive(Default)]
struct Found {
    /// By workspace and clientID, and then by name.
    fleet: BTreeMap<(String, String), BTreeMap<String, FleetRequest>>,
    /// By cluster, and by CSR if one was named.
    ocm: BTreeMap<(String, Option<String>), OcmTarget>,
}

impl Names {
    /// `expects_ocm` says that a name may be that of an OCM cluster which is yet to arrive.
    pub fn resolve(&self, inbox: &Inbox, filters: &Filters, expects_ocm: bool) -> Vec<Target> {
        let with_view = |stored: &Arc<Registration>| FleetRequest {
            registration: stored.clone(),
            view: registration::view(stored),
            is_bulk: false,
        };
        let fleet: Vec<_> = inbox
            .registrations
            .iter()
            .flatten()
            .map(with_view)
            .filter(|request| filters.keeps(&request.view))
            .collect();
        let ocm: Vec<_> = inbox.ocm_requests().filter(|request| filters.keeps(request)).collect();
        let names: BTreeSet<_> =
            self.names.iter().chain(&self.clusters).map(String::as_str).chain(self.all.then_some("*")).collect();
        let (mut all, mut targets) = (Found::default(), Vec::new());
        for name in names {
            let mut found = find(name, &fleet, &ocm, filters);
            let is_glob = name.contains('*');
            let is_managed_cluster = inbox.clusters.iter().flatten().any(|cluster| cluster.name() == name);
            // It may be yet to arrive, or its CSR long gone. A Fleet caller must not be able to borrow its name.
            let may_be_ocm = inbox.csrs.is_some() && !filters.picks_requests() && syntax::is_dns_label(name);
            if found.ocm.is_empty() && may_be_ocm && (is_managed_cluster || expects_ocm || found.fleet.is_empty()) {
                found.ocm.insert((name.into(), None), OcmTarget { cluster: name.into(), ..Default::default() });
            }
            match found.fleet.len() + found.ocm.len() {
                0 if !self.all => targets.push(Target::Unclear(format!("no request matches {}", quoted(name)))),
                2.. if !is_glob => targets.push(Target::Unclear(format!(
                    "{} can mean several clusters; add --protocol or --workspace, or use a request's name from `hubgate requests`",
                    shell_word(name)
                ))),
                _ => {
                    found.fleet.into_iter().for_each(|(identity, requests)| all.fleet.entry(identity).or_default().extend(requests));
                    all.ocm.extend(found.ocm);
                }
            }
        }
        for requests in all.fleet.into_values() {
            let mut requests: Vec<_> = requests.into_values().collect();
            requests.sort_by_cached_key(|request| registration::age_order(&request.registration));
            targets.push(Target::Fleet(requests));
        }
        targets.extend(all.ocm.into_values().map(Target::Ocm));
        if targets.is_empty() {
            let held = inbox.requests().filter(|request| request.status.state == State::Held).count();
            crate::cli::note(if held == 0 {
                "No request is held.".into()
            } else {
                format!("None of the {held} held requests passes the filters.")
            });
        }
        targets
    }
}

fn find(name: &str, fleet: &[FleetRequest], ocm: &[JoinRequest], filters: &Filters) -> Found {
    let is_own_name = |request: &JoinRequest| request.metadata.name == name;
    // A full name is exact, whatever clientID another caller has chosen.
    let is_exact = fleet.iter().map(|request| &request.view).chain(ocm).any(is_own_name);
    let is_meant = |request: &JoinRequest| match () {
        () if is_exact => is_own_name(request),
        () if name.contains('*') => {
            let identity =
                if request.spec.client_id.is_empty() { &request.spec.cluster } else { &request.spec.client_id };
            request.status.state == State::Held && (glob(name, identity) || glob(name, &request.spec.cluster))
        }
        () => [&request.spec.cluster, &request.spec.client_id, &request.spec.request]
            .into_iter()
            .any(|known| known == name),
    };
    let (mut found, is_bulk) = (Found::default(), !is_exact && name.contains('*'));
    for request in fleet.iter().filter(|request| is_meant(&request.view)) {
        let identity = (request.view.spec.workspace.clone(), request.view.spec.client_id.clone());
        found
            .fleet
            .entry(identity)
            .or_default()
            .insert(request.view.metadata.name.clone(), FleetRequest { is_bulk, ..request.clone() });
    }
    for request in ocm.iter().filter(|request| is_meant(request)) {
        let names_csr = !name.contains('*') && request.spec.cluster != name && !request.spec.key_fingerprint.is_empty();
        let (cluster, csr) = (request.spec.cluster.clone(), names_csr.then(|| request.spec.request.clone()));
        let target =
            found.ocm.entry((cluster.clone(), csr.clone())).or_insert(OcmTarget { cluster, csr, only: None, is_bulk });
        if is_bulk || filters.picks_requests() {
            target.only.get_or_insert_default().push(request.clone());
        }
    }
    found
}
