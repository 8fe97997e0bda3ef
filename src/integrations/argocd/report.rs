//! How exported clusters are doing: rows for `kubectl get credentials`, and each export's status.

use std::collections::BTreeSet;

use super::export::{Export, ExportStatus};
use super::secret::{self, TokenRecord};
use super::source::{Source, SourceId};
use super::{ArgoCd, BY_SOURCE};
use crate::client::Edit;
use crate::credentials::ledger::Problems;
use crate::credentials::listing::{Credential, CredentialSpec, CredentialStatus, Health};
use crate::kinds::core::Condition;
use crate::kinds::rancher::LOCAL;
use crate::kinds::{Key, Kind, Meta};
use crate::runtime::clock::{self, Timestamp};
use crate::runtime::queue::Pass;

/// How many clusters a condition names.
const NAMED: usize = 3;

pub fn credential_name(argocd_namespace: &str, id: &SourceId) -> String {
    format!("argocd.{argocd_namespace}.{}", id.to_string().replace('/', "."))
}

fn row(id: &SourceId, cluster: &str, holder: &Meta, status: CredentialStatus) -> Credential {
    let spec = CredentialSpec {
        kind: "ArgoCD",
        cluster: cluster.into(),
        holder: Key::new(&holder.namespace, &holder.name).to_string(),
    };
    Credential::new(&credential_name(&holder.namespace, id), holder, spec, status)
}

fn dates(record: Option<&TokenRecord>) -> CredentialStatus {
    CredentialStatus {
        issued: record.map(|record| record.issued),
        expires: record.map(|record| record.expires),
        ..Default::default()
    }
}

impl ArgoCd {
    pub fn credentials(&self, problems: &Problems, now: Timestamp) -> Vec<Credential> {
        let (mut rows, mut exported) = (Vec::new(), BTreeSet::new());
        for export in self.exports.all() {
            for source in self.selected_by(&export).into_iter().filter(|source| self.is_won_by(source, &export)) {
                rows.push(self.exported_row(&export, &source, problems, now));
                exported.insert((export.spec.argocd.namespace.clone(), source.id));
            }
        }
        for secret in self.our_secrets() {
            let Some(id) = secret::source_of(&secret) else { continue };
            if exported.insert((secret.metadata.namespace.clone(), id.clone())) {
                let status = CredentialStatus {
                    health: Health::Unmanaged,
                    message: "no export selects its cluster, so its token is not renewed".into(),
                    ..dates(TokenRecord::of(&secret).as_ref())
                };
                rows.push(row(&id, secret.text("name").unwrap_or_default(), &secret.metadata, status));
            }
        }
        rows
    }

    fn selected_by(&self, export: &Export) -> Vec<Source> {
        let mut sources = self.sources.all(export.spec.source.kind);
        sources.retain(|source| export.selects(source) && !source.meta.is_deleting());
        sources
    }

    /// Whether no older export registers `source` in the same Argo CD.
    fn is_won_by(&self, source: &Source, export: &Export) -> bool {
        self.exports_of(source).get(&export.spec.argocd.namespace).is_some_and(|winner| winner.name() == export.name())
    }

    fn exported_row(&self, export: &Export, source: &Source, problems: &Problems, now: Timestamp) -> Credential {
        let namespace = &export.spec.argocd.namespace;
        let stored = self.labelled.find(&BY_SOURCE, &source.id.to_string());
        let secret = stored.iter().rfind(|secret| secret.metadata.namespace == *namespace);
        let record = secret.and_then(|secret| TokenRecord::of(secret));
        let health = record
            .as_ref()
            .map_or(Health::Pending, |record| if record.expires <= now { Health::Expired } else { Health::Healthy });
        let next_rotation = record.as_ref().map(|record| record.due(&export.terms()));
        let status = CredentialStatus { health, next_rotation, ..dates(record.as_ref()) };
        let status = match source.route.as_ref().err().or(problems.get(&credential_name(namespace, &source.id))) {
            Some(problem) => problem.shown_in(status),
            None => status,
        };
        let holder = secret.map_or_else(
            || Meta::named(namespace, &secret::default_key(&source.id, namespace).name),
            |secret| secret.metadata.clone(),
        );
        let mut row = row(&source.id, &source.display_name, &holder, status);
        row.metadata = row.metadata.labelled(secret::EXPORT, export.name());
        row
    }

    pub(super) async fn report_status(&self, name: &str) -> Pass {
        let Some(export) = self.exports.get(&Key::global(name)) else { return Ok(None) };
        let (now, kind) = (clock::now(), export.spec.source.kind);
        let (selected, problems) = (self.selected_by(&export), self.context.ledger.found());
        let won = selected.iter().filter(|source| self.is_won_by(source, &export));
        let (left_out, rows): (Vec<_>, Vec<_>) = won
            .map(|source| self.exported_row(&export, source, &problems, now))
            .partition(|row| row.status.health == Health::Unmanaged);
        let clusters = selected.len() - left_out.len();
        let (ready, troubled): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.status.health == Health::Healthy);
        let (pending, failing): (Vec<_>, Vec<_>) =
            troubled.into_iter().partition(|row| matches!(row.status.health, Health::Pending | Health::Paused));
        let overlapping = clusters.saturating_sub(rows.len());
        let named = |rows: &[&Credential]| {
            rows.iter()
                .take(NAMED)
                .map(|row| format!("{}: {}", row.spec.cluster, row.status.message))
                .collect::<Vec<_>>()
                .join("; ")
        };
        let (reason, message) = match () {
            () if kube::core::Selector::try_from(export.spec.source.selector.clone()).is_err() => {
                ("InvalidSelector", "spec.source.selector is invalid".into())
            }
            () if !self.sources.is_served(kind) => {
                ("SourceNotInstalled", "the hub does not have the CRD of spec.source.kind".into())
            }
            () if !failing.is_empty() => ("Failing", named(&failing)),
            () if overlapping > 0 => {
                ("Overlap", format!("an older export registers {overlapping} of its clusters in this Argo CD"))
            }
            () if !pending.is_empty() => ("Pending", named(&pending)),
            () if !left_out.is_empty() => ("Registered", format!("every selected cluster but {LOCAL} is registered")),
            () => ("Registered", "every selected cluster is registered".into()),
        };
        let condition = Condition {
            observed_generation: export.metadata.generation,
            ..Condition::new("Ready", reason == "Registered", reason, &message, now)
        };
        let conditions = condition.set_in(&export.status.conditions);
        let status = ExportStatus {
            clusters,
            ready: ready.len(),
            pending: pending.len(),
            failed: failing.len() + overlapping,
            conditions,
        };
        if status != export.status {
            self.exports.wrote(
                self.context.writer.edit(&*export, &Edit::if_unchanged(&export.metadata).status(&status)).await?,
            );
        }
        Ok(Some(self.settings.check_every))
    }
}
