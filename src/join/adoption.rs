//! Records a holder on a cluster that joined without hubgate. It is the one holder record that an operator writes.

use super::approvers;
use super::audit::{self, Audited, OperatorAction};
use super::records::{HOLDER, Holder, Record};
use super::verdict::Reason;
use crate::admission::review::{AdmitError, Refusal, Review};
use crate::client::Client;
use crate::kinds::Meta;

/// The record that this update adds, if it is an adoption. A cluster that has a holder cannot be adopted.
fn adopted(old: &Meta, new: &Meta) -> Option<Holder> {
    Holder::of(new).filter(|holder| holder.reason == Reason::Adopted && Holder::of(old).is_none())
}

/// Names the caller in an adoption that this update makes.
pub fn sign(caller: &str, old: &Meta, new: &mut Meta) {
    if let Some(holder) = adopted(old, new) {
        new.annotations.insert(HOLDER.into(), Holder { decided_by: Some(caller.into()), ..holder }.text());
    }
}

/// Checks an adoption that this update makes, and returns the annotations that it may change for that.
pub async fn validate<K: Audited>(hub: &Client, review: &Review<K>, old: &K) -> Result<Vec<&'static str>, AdmitError> {
    let Some(holder) = adopted(old.meta(), review.object.meta()) else { return Ok(Vec::new()) };
    approvers::demand_approver(hub, review, HOLDER).await?;
    // A request's UID or key would pass for a claim that this request has made.
    let claims_nothing = holder.request_uid.is_empty() && holder.key.is_none() && holder.invitation.is_none();
    if !claims_nothing || holder.decided_by.as_ref() != Some(&review.user_info.username) {
        let message = format!("metadata.annotations[{HOLDER}] is not as `hubgate adopt` writes it; use that command");
        return Err(Refusal::new("GuardedField", message).into());
    }
    audit::log_operator_action(review, old.name(), OperatorAction::Adopted, "");
    Ok(vec![HOLDER])
}
