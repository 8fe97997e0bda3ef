//! Rancher's Cluster, which is reached through Rancher's proxy.

use super::source::{Exportable, Route, SourceKind};
use crate::credentials::problem::Problem;
use crate::credentials::trim;
use crate::kinds::Kind;
use crate::kinds::core::Condition;
use crate::kinds::rancher::Cluster;

fn true_ready_condition(cluster: &Cluster) -> Option<&Condition> {
    cluster.status.conditions.iter().find(|condition| condition.type_ == "Ready" && condition.is_true())
}

impl Exportable for Cluster {
    const SOURCE: SourceKind = SourceKind::Rancher;

    fn route(&self) -> Result<Route, Problem> {
        let lacks_agent = !self.spec.internal && self.status.agent_image.is_empty();
        if true_ready_condition(self).is_none() || lacks_agent {
            return Err(Problem::waiting("the cluster is not ready in Rancher"));
        }
        Ok(Route::Rancher { id: self.name().into() })
    }

    fn trim_for_cache(&mut self) -> bool {
        trim::selectable_meta(&mut self.metadata, &[]);
        trim::text(&mut self.spec.display_name);
        trim::text(&mut self.status.agent_image);
        let bare = true_ready_condition(self).map(|ready| Condition {
            type_: ready.type_.clone(),
            status: ready.status.clone(),
            ..Condition::default()
        });
        self.status.conditions = bare.into_iter().collect();
        true
    }

    fn display_name(&self) -> &str {
        if self.spec.display_name.is_empty() { self.name() } else { &self.spec.display_name }
    }
}
