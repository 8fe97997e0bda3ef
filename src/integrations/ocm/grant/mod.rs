//! What a grant gives an agent, and the writes that record it on the CSR and the ManagedCluster.

pub mod claim;
pub mod edits;
pub mod rights;
