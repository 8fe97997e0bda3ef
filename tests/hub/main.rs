//! Tests on real control planes, with hubgate under its shipped RBAC. One binary, so that they can share hubs.

mod accept;
mod api;
mod argocd;
mod argocd_rancher;
mod azure;
mod bad_input;
mod certificates;
mod commands;
mod failover;
mod fleet;
mod fleet_beside;
mod fleet_stock;
mod guards;
mod kubeconfigs;
mod lifecycle;
mod manual;
mod model;
mod ocm;
mod ocm_stock;
mod outage;
mod packaging;
mod policy;
mod project_secrets;
mod stale;
mod support;
mod verbs;
