//! The steps of `revoke` that are the same in every protocol.

use anyhow::bail;

use super::lister::Lister;
use super::options::{Filters, Leak, RevokeOptions, WriteOptions};
use super::protocol::{Found, Lines, Member, Protocols, Unclear};
use super::records::{REVOKED, REVOKED_BY, Record, Signature};
use crate::client::{Client, Edit};
use crate::kinds::Meta;
use crate::text::quoted;

/// The cluster that each of `names` means, or `None` for a name that means none.
pub async fn find_named(
    hub: &Client,
    protocols: &Protocols,
    filters: &Filters,
    names: &[String],
) -> anyhow::Result<Vec<Option<Found<dyn Member>>>> {
    let mut lister = Lister::new(hub);
    let mut members = Vec::new();
    for protocol in protocols.iter() {
        members.extend(protocol.list_members(&mut lister, filters).await?);
    }
    lister.finish()?;
    let mut found = Vec::new();
    for name in names {
        let called: Vec<_> = members.iter().filter(|member| member.is_called(name)).collect();
        found.push(match called[..] {
            [] => None,
            [member] => Some(Ok(member.clone())),
            _ => Some(Err(Unclear(format!(
                "{} names several clusters; add --protocol, or name one as WORKSPACE/NAME",
                quoted(name)
            )))),
        });
    }
    Ok(found)
}

/// Deletes a leaked token, and returns the clusters that may have joined with it since.
pub async fn withdraw_token(
    hub: &Client,
    protocols: &Protocols,
    filters: &Filters,
    leak: &Leak,
    options: &WriteOptions,
    lines: &mut Lines,
) -> anyhow::Result<Vec<Found<dyn Member>>> {
    let mut is_known = false;
    let mut suspects = Vec::new();
    for protocol in protocols.iter() {
        if let Some(joined) = protocol.withdraw_token(hub, filters, leak, options, lines).await? {
            is_known = true;
            suspects.extend(joined);
        }
    }
    if !is_known {
        bail!("there is no token {}, and no cluster joined with one of that name", quoted(&leak.token));
    }
    if suspects.is_empty() {
        lines.push(format!("No cluster has joined with it since {:.0}.", leak.since));
    }
    Ok(suspects)
}

pub async fn revoke(
    hub: &Client,
    member: &dyn Member,
    options: &RevokeOptions,
    lines: &mut Lines,
) -> anyhow::Result<()> {
    let stored = member.metadata();
    // A second revocation would sign over the first one's record.
    if stored.annotation(REVOKED).is_some()
        && let Some(Signature { by, at, .. }) = Signature::read(stored, REVOKED_BY)
    {
        lines.push(format!("{} was already revoked by {by} at {at:.0}", stored.name));
        return Ok(());
    }
    member.revoke(hub, options, lines).await
}

/// The edit that marks a cluster as revoked. The webhook adds the signature.
pub fn mark(cluster: &Meta, options: &WriteOptions) -> Edit {
    let reason = options.reason.as_deref().unwrap_or("revoked");
    Edit::of(cluster).annotation(REVOKED, Some(reason)).annotation(REVOKED_BY, None)
}
