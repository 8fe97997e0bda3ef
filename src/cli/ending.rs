//! Ends clusters and invitations, for `revoke` and `retire`.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;

use super::output::say_all;
use super::verbs::View;
use super::{exported, verbs};
use crate::join::commands::choice::Choice;
use crate::join::commands::revocation::{self, End, Marked};
use crate::join::invitation::Invitation;
use crate::join::protocol::Messages;
use crate::join::protocol::options::WriteOptions;
use crate::kinds::Kind;

enum Step {
    Cluster(Box<Marked>),
    Invitation(Arc<Invitation>),
}

/// Takes each of `choice` to its `end`. One failure stops no other, and fails the command at the end.
pub async fn carry_out(
    View { hub, protocols, .. }: &View,
    choice: Choice,
    end: End,
    options: &WriteOptions,
) -> anyhow::Result<()> {
    say_all(&choice.done);
    // All are marked before any is waited for.
    let mark = async |member| revocation::mark(hub, protocols, member, end, options).await;
    let marked: Vec<_> = futures::stream::iter(choice.members).map(mark).buffered(verbs::AT_ONCE).collect().await;
    let revoked: Vec<_> = marked.iter().flatten().map(|marked| marked.member.clone()).collect();
    let clusters = marked.into_iter().map(|marked| Ok(Step::Cluster(marked?.into())));
    let invitations = choice.invitations.into_iter().map(|invitation| Ok(Step::Invitation(invitation)));
    let steps = invitations.chain(clusters).chain(choice.errors.into_iter().map(Err)).collect();
    let last_heard = Cell::new(Instant::now());
    let finish = async |step: Step, messages: &mut Messages| {
        match step {
            Step::Invitation(invitation) => {
                revocation::revoke_invitation(hub, &invitation, options).await?;
                messages.push(options.done(format!("revoked invitation {}", invitation.key())));
            }
            Step::Cluster(marked) => {
                let notes = if options.dry_run {
                    let hold = marked.foreseen_hold().filter(|_| !choice.withdraws_token);
                    hold.into_iter().chain(marked.foreseen_ends(&choice.ending_with_members)).collect()
                } else {
                    marked.confirm(hub, &last_heard).await?
                };
                if end == End::Retire {
                    marked.delete(hub, options).await?;
                }
                messages.push(options.done(marked.success(end)));
                messages.extend(notes.iter().map(|note| format!("  {note}")));
            }
        }
        Ok(())
    };
    let finished = verbs::act_on_all(steps, finish).await;
    say_all(&exported::copies_left_on(hub, &revoked).await);
    finished?;
    let may_come_back = end == End::Revoke && !options.dry_run;
    for protocol in protocols
        .iter()
        .filter(|protocol| may_come_back && revoked.iter().any(|member| member.protocol == protocol.id()))
    {
        say_all(&protocol.rejoin_instructions());
    }
    Ok(())
}
