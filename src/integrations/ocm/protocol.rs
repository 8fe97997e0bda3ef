//! OCM as a join protocol: what the commands, the API and the policy trial ask of it.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::inbox::{OcmInbox, requests_in};
use super::state::Ocm;
use super::{members, trial};
use crate::join::lister::Lister;
use crate::join::options::Filters;
use crate::join::policy::Rulebook;
use crate::join::protocol::{Inbox, JoinProtocol, Member, RunningProtocol, Step};
use crate::join::request::JoinRequest;
use crate::join::review::{ReviewStatus, Trial};
use crate::kinds::protocol::Protocol;
use crate::runtime::clock::Timestamp;

pub struct OcmProtocol;

impl JoinProtocol for OcmProtocol {
    fn id(&self) -> Protocol {
        Protocol::Ocm
    }

    fn has_keys(&self) -> bool {
        true
    }

    fn read_inbox<'a>(&self, lister: &'a mut Lister, filters: &'a Filters) -> Step<'a, Box<dyn Inbox>> {
        OcmInbox::read(lister, filters).boxed_local()
    }

    fn list_members<'a>(&self, lister: &'a mut Lister, _filters: &'a Filters) -> Step<'a, Vec<Arc<dyn Member>>> {
        members::list(lister).boxed_local()
    }

    fn try_imagined(&self, trial: &Trial, rulebook: &Rulebook, now: Timestamp) -> ReviewStatus {
        trial::imagined(trial, rulebook, now)
    }
}

impl RunningProtocol for Ocm {
    fn id(&self) -> Protocol {
        Protocol::Ocm
    }

    fn requests(&self) -> Vec<JoinRequest> {
        requests_in(&self.csrs.all(), &self.clusters.all())
    }

    fn waiting_requests(&self) -> Vec<JoinRequest> {
        let mut csrs = self.csrs.all();
        csrs.retain(|csr| csr.is_pending());
        requests_in(&csrs, &self.clusters.all())
    }

    fn try_on_hub<'a>(
        &'a self,
        trial: &'a Trial,
        rulebook: &'a Rulebook,
        now: Timestamp,
    ) -> BoxFuture<'a, anyhow::Result<ReviewStatus>> {
        trial::on_hub(self, trial, rulebook, now).boxed()
    }
}
