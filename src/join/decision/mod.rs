//! What the decisions of all protocols have in common: their verdicts, and how they know an invited caller.

pub mod invitee;
pub mod verdict;
