//! The columns and selectable fields of each listed resource, for kubectl and for hubgate's own commands.

use kube::core::ListMeta;
use serde::Serialize;

use super::names::API_VERSION;
use crate::credentials::listing::Credential;
use crate::join::view::request::{JoinRequest, MIN_KEY_DIGITS};
use crate::kinds::{Meta, Typed};
use crate::runtime::clock::{self, Timestamp};

pub struct Column<R> {
    pub name: &'static str,
    /// Shown only by `-o wide`.
    pub is_wide: bool,
    pub cell: fn(&R, Timestamp) -> String,
}

pub const fn narrow<R>(name: &'static str, cell: fn(&R, Timestamp) -> String) -> Column<R> {
    Column { name, is_wide: false, cell }
}

pub const fn wide<R>(name: &'static str, cell: fn(&R, Timestamp) -> String) -> Column<R> {
    Column { name, is_wide: true, cell }
}

pub type Field<R> = (&'static str, fn(&R) -> String);

pub trait Row: Serialize + Sized + 'static {
    const KIND: &'static str;
    const PLURAL: &'static str;
    const COLUMNS: &'static [Column<Self>];
    const FIELDS: &'static [Field<Self>];

    fn meta(&self) -> &Meta;

    fn typed(&self) -> Typed<'_, Self> {
        Typed { api_version: API_VERSION, kind: Self::KIND, object: self }
    }
}

/// Rows as a Kubernetes list.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct List<'a, Item> {
    api_version: &'static str,
    kind: String,
    metadata: ListMeta,
    items: &'a [Item],
}

impl<'a, Item> List<'a, Item> {
    /// Each of `items` serializes as an `R` with its kind.
    pub fn of<R: Row>(items: &'a [Item], metadata: ListMeta) -> Self {
        Self { api_version: API_VERSION, kind: format!("{}List", R::KIND), metadata, items }
    }
}

impl Row for JoinRequest {
    const KIND: &'static str = "JoinRequest";
    const PLURAL: &'static str = "joinrequests";
    const COLUMNS: &'static [Column<Self>] = &[
        narrow("Name", |row, _| row.metadata.name.clone()),
        narrow("Protocol", |row, _| row.spec.protocol.name().into()),
        narrow("Cluster", |row, _| row.spec.cluster.clone()),
        narrow("Client ID", |row, _| row.spec.client_id.clone()),
        narrow("State", |row, _| row.status.state.to_string()),
        narrow("Reason", |row, _| row.status.reason.to_string()),
        narrow("Requester", |row, _| row.spec.sender()),
        narrow("Age", |row, now| span(row.metadata.created(), now)),
        wide("Policy", |row, _| row.status.policy.clone()),
        wide("Key", |row, _| {
            row.spec.key_fingerprint.trim_start_matches("sha256:").chars().take(MIN_KEY_DIGITS).collect()
        }),
        wide("Decided By", |row, _| row.status.decided_by.clone()),
        wide("Message", |row, _| row.status.message.clone()),
    ];
    const FIELDS: &'static [Field<Self>] = &[
        ("metadata.name", |row| row.metadata.name.clone()),
        ("spec.protocol", |row| row.spec.protocol.name().into()),
        ("spec.workspace", |row| row.spec.workspace.clone()),
        ("spec.cluster", |row| row.spec.cluster.clone()),
        ("spec.clientID", |row| row.spec.client_id.clone()),
        ("spec.requester", |row| row.spec.requester.clone()),
        ("spec.token", |row| row.spec.token.clone()),
        ("spec.invitation", |row| row.spec.invitation.clone()),
        ("status.state", |row| row.status.state.to_string()),
        ("status.reason", |row| row.status.reason.to_string()),
        ("status.policy", |row| row.status.policy.clone()),
        ("status.decidedBy", |row| row.status.decided_by.clone()),
    ];

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Row for Credential {
    const KIND: &'static str = "Credential";
    const PLURAL: &'static str = "credentials";
    const COLUMNS: &'static [Column<Self>] = &[
        narrow("Name", |row, _| row.metadata.name.clone()),
        narrow("Kind", |row, _| row.spec.kind.into()),
        narrow("Cluster", |row, _| row.spec.cluster.clone()),
        narrow("Health", |row, _| row.status.health.to_string()),
        narrow("Issued", |row, now| relative(row.status.issued, now)),
        narrow("Expires", |row, now| relative(row.status.expires, now)),
        narrow("Next Rotation", |row, now| relative(row.status.next_rotation, now)),
        wide("Holder", |row, _| row.spec.holder.clone()),
        wide("Message", |row, _| row.status.message.clone()),
    ];
    const FIELDS: &'static [Field<Self>] = &[
        ("metadata.name", |row| row.metadata.name.clone()),
        ("spec.kind", |row| row.spec.kind.into()),
        ("spec.cluster", |row| row.spec.cluster.clone()),
        ("spec.holder", |row| row.spec.holder.clone()),
        ("status.health", |row| row.status.health.to_string()),
    ];

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

/// The time from `start` to `end`, in the largest unit of which there are at least two.
fn span(start: Timestamp, end: Timestamp) -> String {
    let seconds = clock::between(start, end).as_secs();
    let units = [(365 * 86_400, 'y'), (86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

/// `time` as seen from `now`, such as "in 3h" or "2d ago".
pub fn relative(time: Option<Timestamp>, now: Timestamp) -> String {
    match time {
        Some(time) if time > now => format!("in {}", span(now, time)),
        Some(time) => format!("{} ago", span(time, now)),
        None => String::new(),
    }
}
