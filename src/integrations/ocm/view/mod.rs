//! OCM's requests as operators see them.

pub mod membership;
pub mod trial;

use std::sync::Arc;

use super::decision::{self, vetting};
use super::{certificate, identity};
use crate::join::decision::verdict::Reason;
use crate::join::record::annotations::{self, Record, Signature, Stamp};
use crate::join::record::audit::Audited;
use crate::join::view::request::{JoinRequest, RequestState};
use crate::kinds::Kind;
use crate::kinds::certificates::Csr;
use crate::kinds::ocm::{AWS_ARN, ManagedCluster};
use crate::kinds::protocol::Protocol;
use crate::runtime::clock;

/// The prefixes of the names of JoinRequests, for a CSR and for a cluster with an AWS identity.
pub const CSR_PREFIX: &str = "ocm";
pub const AWS_PREFIX: &str = "aws";

impl Audited for Csr {
    fn protocol(&self) -> Protocol {
        Protocol::Ocm
    }
}

impl Audited for ManagedCluster {
    fn protocol(&self) -> Protocol {
        Protocol::Ocm
    }
}

pub fn requests_in(csrs: &[Arc<Csr>], clusters: &[Arc<ManagedCluster>]) -> Vec<JoinRequest> {
    let mut requests: Vec<_> = csrs.iter().filter_map(|csr| of_csr(csr)).collect();
    requests.extend(clusters.iter().filter_map(|cluster| of_aws_cluster(cluster)));
    requests
}

fn concluded(stamp: Stamp, reason: Reason, message: &str) -> Stamp {
    Stamp { reason: reason.into(), message: message.into(), ..stamp }
}

/// The request that a CSR stands for. `None` for a renewal, and for a CSR that is not an agent's.
pub fn of_csr(csr: &Csr) -> Option<JoinRequest> {
    if let Some(cluster) = identity::grpc_cluster_of(csr) {
        return Some(of_grpc_csr(csr, cluster));
    }
    if !identity::is_first_time(csr) {
        return None;
    }
    let cluster = identity::cluster_of(csr)?;
    let decided = Signature::read(&csr.metadata, annotations::DECIDED);
    let stored = Stamp::of(&csr.metadata).unwrap_or_else(|| {
        concluded(Stamp::default(), Reason::AwaitingApproval, "it was sent before hubgate was installed")
    });
    let stamp = Stamp {
        requester: csr.spec.username.clone(),
        groups: csr.spec.groups.clone(),
        cluster: cluster.into(),
        ..stored
    };
    let (state, stamp) = match (csr.approval(), csr.rejection()) {
        _ if stamp.observed => (RequestState::of(&stamp), stamp),
        (_, Some(rejection)) => (RequestState::Denied, concluded(stamp, Reason::Denied, &rejection.message)),
        (Some(_), _) if decided.is_none() && RequestState::of(&stamp) == RequestState::Pending => {
            (RequestState::Granted, stamp)
        }
        (Some(_), _) => (RequestState::Granted, concluded(stamp, Reason::Accepted, "the request was approved")),
        (None, None) => (RequestState::of(&stamp), stamp),
    };
    let mut view = JoinRequest::new(Protocol::Ocm, CSR_PREFIX, &csr.metadata, state, stamp, decided);
    if state == RequestState::Granted && certificate::is_unsigned(csr, clock::now()) {
        view.status.message = format!("it is approved and has no certificate; {}", certificate::UNSIGNED_REMEDY);
    }
    if let Some(agent) = vetting::describe(csr) {
        view.spec.subject = agent.common_name;
        view.spec.key_fingerprint = agent.key;
    }
    Some(view)
}

pub fn grpc_advice(cluster: &str) -> String {
    format!(
        "it registers through gRPC, which hubgate does not judge; `clusteradm accept --clusters {cluster}` admits it"
    )
}

/// The request of a CSR that came through gRPC. No webhook has seen it, so none of its annotations counts.
fn of_grpc_csr(csr: &Csr, cluster: &str) -> JoinRequest {
    let stamp = Stamp {
        requester: csr.spec.username.clone(),
        cluster: cluster.into(),
        message: grpc_advice(cluster),
        ..Default::default()
    };
    JoinRequest::new(Protocol::Ocm, CSR_PREFIX, &csr.metadata, RequestState::Unmanaged, stamp, None)
}

/// A cluster that joins with an AWS identity sends no CSR, so its ManagedCluster is the request.
pub fn of_aws_cluster(cluster: &ManagedCluster) -> Option<JoinRequest> {
    let arn = cluster.metadata.annotation(AWS_ARN)?;
    let stamp = Stamp { cluster: cluster.name().into(), ..Stamp::of(&cluster.metadata).unwrap_or_default() };
    let mut decided = Signature::read(&cluster.metadata, annotations::ACCEPTED);
    let (state, stamp) = if stamp.observed {
        (RequestState::of(&stamp), stamp)
    } else if annotations::revoked_at(&cluster.metadata).is_some() {
        decided = Signature::read(&cluster.metadata, annotations::REVOKED_BY);
        (RequestState::Denied, concluded(stamp, Reason::Revoked, "the cluster was denied or revoked"))
    } else if cluster.spec.hub_accepts_client {
        (RequestState::Granted, concluded(stamp, Reason::Accepted, "the cluster was accepted"))
    } else if decision::is_switched_off(cluster) {
        (RequestState::Held, concluded(stamp, Reason::SwitchedOff, "spec.hubAcceptsClient was switched off"))
    } else {
        (RequestState::Held, concluded(stamp, Reason::AwsIdentity, "check the AWS identity, then run `hubgate accept`"))
    };
    let mut view = JoinRequest::new(Protocol::Ocm, AWS_PREFIX, &cluster.metadata, state, stamp, decided);
    view.spec.subject = arn.into();
    Some(view)
}
