//! How `revoke`, `retire`, `rotate` and `recover` are told what to act on, and how they ask before they act on many.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::output::{note, note_left_out};
use super::verbs::View;
use super::{documents, sheet};
use crate::api::selector::LabelSelector;
use crate::integrations::config::at_least;
use crate::join::commands::choice::{Candidates, Choice, Wanted, choose, is_a_tenants};
use crate::join::commands::revocation::{End, is_administrator};
use crate::join::invitation::Invitation;
use crate::join::protocol::Member;
use crate::join::protocol::lister::{Lister, blind_spot};
use crate::join::protocol::options::WriteOptions;
use crate::join::record::annotations::revoked_at;
use crate::join::record::cluster_record::ClusterName;
use crate::kinds::Kind;
use crate::runtime::clock;
use crate::text::counted;

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct Selection {
    /// The name of a Cluster, a ManagedCluster or an invitation, or a Fleet clientID; takes * globs
    #[arg(value_name = "CLUSTER", group = "what", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    clusters: Vec<String>,
    /// A CSV with a column cluster, or one name on each line; - is standard input
    #[arg(long, value_name = "FILE", group = "what")]
    from: Option<PathBuf>,
    /// The heading of the column with the clusters' names [default: cluster]
    #[arg(long, value_name = "HEADING", requires = "from")]
    cluster_column: Option<String>,
    /// Only those with these labels, as in kubectl
    #[arg(short = 'l', long, value_name = "SELECTOR", group = "what")]
    selector: Option<String>,
    /// Only clusters whose agent has not been heard for this long, such as 90d
    #[arg(long, value_name = "DURATION", group = "what", value_parser = at_least::<1>)]
    silent_for: Option<Duration>,
    /// Do not ask before acting on many
    #[arg(short, long)]
    yes: bool,
}

impl Selection {
    /// Finds what is meant. For anything but plain names, it shows that and asks whether to take it to its `end`.
    pub async fn choose(
        &self,
        view: &View,
        only_invitations: bool,
        end: End,
        options: &WriteOptions,
    ) -> anyhow::Result<Choice> {
        let View { hub, protocols, filters } = view;
        let (labels, names) = (self.labels()?, self.names()?);
        let mut lister = Lister::new(hub);
        let mut candidates = Candidates::default();
        for protocol in protocols.iter().filter(|_| !only_invitations) {
            candidates.members.extend(protocol.list_members(&mut lister, filters).await?);
        }
        let mut others = Lister::new(hub);
        candidates.invitations = others.list::<Invitation>(&filters.workspaces()).await?.objects().unwrap_or_default();
        // An OCM invitation can be in any namespace, so `--workspace` leaves it in.
        candidates.invitations.retain(|it| filters.protocol.is_none_or(|wanted| wanted == it.spec.protocol));
        candidates.retired = protocols.retired(&mut others, filters).await?;
        let forbidden = lister.finish_with(others)?;
        let overrules_tenants = end == End::Revoke
            && candidates.retired.iter().any(is_a_tenants)
            && is_administrator(hub, protocols).await?;
        let silent = self.silent(view).await?;
        let wanted = Wanted {
            names: names.as_deref(),
            has_labels: &|found| labels.matches(found),
            silent: silent.as_ref(),
            only_invitations,
            overrules_tenants,
            advice: "for a request that is waiting, use `hubgate deny`; to bar a cluster that was deleted, create it again and revoke that",
        };
        let choice = choose(&wanted, &candidates, &blind_spot(&forbidden));
        if self.is_for_many() {
            note_left_out(&forbidden);
            let verb = if end == End::Retire { "retire" } else { "revoke" };
            self.confirm(&choice, verb, !forbidden.is_empty(), options)?;
        }
        Ok(choice)
    }

    /// Finds the clusters that are meant, of those that are neither revoked nor being deleted. It asks nothing.
    pub async fn joined(&self, view: &View) -> anyhow::Result<Choice> {
        let View { hub, protocols, filters } = view;
        let (labels, names) = (self.labels()?, self.names()?);
        let mut lister = Lister::new(hub);
        let mut candidates = Candidates::default();
        for protocol in protocols.iter() {
            candidates.members.extend(protocol.list_members(&mut lister, filters).await?);
        }
        let forbidden = lister.finish()?;
        let silent = self.silent(view).await?;
        let wanted = Wanted {
            names: names.as_deref(),
            has_labels: &|found| labels.matches(found),
            silent: silent.as_ref(),
            only_invitations: false,
            overrules_tenants: false,
            advice: "`hubgate clusters` lists them",
        };
        let mut choice = choose(&wanted, &candidates, &blind_spot(&forbidden));
        let is_out = |cluster: &mut Member| cluster.metadata.is_deleting() || revoked_at(&cluster.metadata).is_some();
        let out: Vec<_> = choice.members.extract_if(.., is_out).collect();
        if self.is_for_many() {
            note_left_out(&forbidden);
        } else {
            choice.errors.extend(out.iter().map(|it| anyhow::anyhow!("{} is revoked or being deleted", it.title)));
        }
        Ok(choice)
    }

    /// The one joined cluster that `name` means.
    pub async fn one_cluster(name: &str, view: &View) -> anyhow::Result<Member> {
        ensure!(!name.contains('*'), "name one cluster, with no glob");
        let mut choice = Self { clusters: vec![name.into()], ..Self::default() }.joined(view).await?;
        choice.errors.pop().map_or(Ok(()), Err)?;
        choice.members.pop().with_context(|| format!("there is no cluster {name}"))
    }

    /// The one plain name that was given, if that is all.
    pub fn single_name(&self) -> Option<&str> {
        let [name] = &self.clusters[..] else { return None };
        (!self.is_for_many()).then_some(name)
    }

    async fn silent(&self, view: &View) -> anyhow::Result<Option<BTreeSet<ClusterName>>> {
        let Some(duration) = self.silent_for else { return Ok(None) };
        Ok(Some(silent_for(duration, view).await?))
    }

    /// Whether it may mean clusters that were not named one by one.
    pub fn is_for_many(&self) -> bool {
        let has_glob = self.clusters.iter().any(|name| name.contains('*'));
        self.clusters.is_empty()
            || has_glob
            || self.from.is_some()
            || self.selector.is_some()
            || self.silent_for.is_some()
    }

    fn labels(&self) -> anyhow::Result<LabelSelector> {
        let Some(text) = &self.selector else { return Ok(LabelSelector::default()) };
        let labels = LabelSelector::parse(text).map_err(|problem| anyhow::anyhow!("--selector: {problem}"))?;
        // An unset variable in a script must not pick every cluster.
        ensure!(!labels.is_empty(), "--selector is empty; to mean every cluster, give '*'");
        Ok(labels)
    }

    /// The names on the command line and in the file. `None` if neither is given.
    fn names(&self) -> anyhow::Result<Option<Vec<String>>> {
        let Some(path) = &self.from else { return Ok(Some(self.clusters.clone()).filter(|names| !names.is_empty())) };
        let listed = sheet::cluster_names(&documents::read_bytes(path)?, self.cluster_column.as_deref());
        let listed = listed.with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Some([self.clusters.clone(), listed].concat()))
    }

    /// Shows `choice`, and asks whether to `verb` it.
    pub fn confirm(
        &self,
        choice: &Choice,
        verb: &str,
        has_left_out: bool,
        options: &WriteOptions,
    ) -> anyhow::Result<()> {
        let counts = [(choice.members.len(), "cluster"), (choice.invitations.len(), "invitation")];
        let counts: Vec<_> =
            counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).collect();
        if counts.is_empty() {
            note(format!("There is nothing to {verb}{}.", if has_left_out { " among what you may list" } else { "" }));
        }
        if counts.is_empty() || self.yes || options.dry_run {
            return Ok(());
        }
        let what = counts.join(" and ");
        note(format!("This picks {what}:"));
        choice.members.iter().for_each(|member| note(format!("  {}", member.title)));
        choice.invitations.iter().for_each(|invitation| note(format!("  invitation {}", invitation.key())));
        choice.errors.iter().for_each(|error| note(format!("But {error:#}")));
        ensure!(std::io::stdin().is_terminal(), "nothing was changed; add --yes to {verb} {what}");
        note(format!("Do you want to {verb} {what}? Type yes to go on."));
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
        Ok(())
    }
}

/// The clusters whose agent has not been heard for `duration`. One of which that is not known is left out.
async fn silent_for(duration: Duration, view: &View) -> anyhow::Result<BTreeSet<ClusterName>> {
    let (clusters, forbidden) = view.protocols.memberships(&view.hub, &view.filters).await?;
    note_left_out(&forbidden);
    let now = clock::now();
    let silent =
        clusters.iter().filter(|it| it.quiet_since.is_some_and(|since| clock::between(since, now) >= duration));
    Ok(silent.map(|cluster| ClusterName::of(cluster.protocol, &cluster.metadata)).collect())
}
