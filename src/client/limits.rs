//! How much each kind of server may send. `docs/sizing.md` states the same figures.

use serde::Serialize;

/// About what one more field or element takes once it is parsed, beyond its text.
const BYTES_FOR_EACH_ELEMENT: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Hub,
    Member,
    Rancher,
}

impl Server {
    /// Fails if one reply, page or watch event may not have this [`weight`](Self::weigh).
    pub(super) fn check_reply(self, weight: usize) -> Result<(), Excess> {
        let mib = match self {
            Self::Hub => 8,
            Self::Member => 4,
            // Rancher sends all of a user's tokens in one reply.
            Self::Rancher => 32,
        };
        if weight > mib << 20 { Err(Excess::Reply { mib }) } else { Ok(()) }
    }

    /// The most objects that one list may have.
    pub(super) fn listed_objects(self) -> usize {
        match self {
            Self::Hub => 1_000_000,
            Self::Member | Self::Rancher => 250_000,
        }
    }

    /// The memory that `json` takes once parsed. Elements count too, as a member could send a flood of `{},{},`.
    pub(super) fn weigh(self, json: &[u8]) -> usize {
        if self == Self::Hub {
            return json.len();
        }
        let elements = json.iter().filter(|byte| matches!(byte, b',' | b'{')).count();
        json.len() + BYTES_FOR_EACH_ELEMENT * elements
    }
}

/// About the memory that a member's `object` takes.
pub fn memory_of(object: &impl Serialize) -> usize {
    Server::Member.weigh(&serde_json::to_vec(object).unwrap_or_default())
}

/// The limit that a server has broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("the server sent a reply or an event of more than {mib} MiB")]
    Reply { mib: usize },
    #[error("the server sent a list that has no end after {objects} objects")]
    List { objects: usize },
    #[error("the server sent more than its part of the {mib} MiB of --receive-budget-mib")]
    Budget { mib: usize },
}
