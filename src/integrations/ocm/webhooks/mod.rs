//! OCM's admission webhooks. They run on every replica, and write nothing.

mod add_on;
pub mod binding;
pub mod cluster;
pub mod csr;
mod member_update;

use super::decision::Plan;
use crate::admission::review::Review;
use crate::join::Context;
use crate::join::decision::verdict::Decision;
use crate::join::record::annotations::Stamp;
use crate::runtime::clock;

/// The stamp that records `decision` on the object under review.
fn stamp<K>(context: &Context, review: &Review<K>, decision: &Decision<Plan>) -> Stamp {
    Stamp { observed: context.observe, ..Stamp::sent_by(&review.user_info, &review.uid, clock::now()).ruled(decision) }
}
