//! One budget for the memory that a port's connections hold: their buffers, requests and unsent answers.
//!
//! When it is spent, the connection that holds the most is closed. A connection that holds no more than an equal
//! share is therefore always served, whatever the others do.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::runtime::metrics;

#[derive(Clone)]
pub struct Budget(Arc<Mutex<Totals>>);

struct Totals {
    limit: usize,
    /// The sum over `connections`.
    total: usize,
    connections: HashMap<u64, Usage>,
}

struct Usage {
    bytes: usize,
    close: CancellationToken,
}

impl Totals {
    fn add(&mut self, connection: u64, bytes: usize) {
        // A connection that was closed is about to free all that it has.
        let Some(usage) = self.connections.get_mut(&connection) else { return };
        usage.bytes += bytes;
        self.total += bytes;
        while self.total > self.limit {
            let Some((&largest, usage)) = self.connections.iter().max_by_key(|(_, usage)| usage.bytes) else { return };
            usage.close.cancel();
            metrics::REJECTED.with_label_values(&["memory"]).inc();
            self.forget(largest);
        }
    }

    fn subtract(&mut self, connection: u64, bytes: usize) {
        let Some(usage) = self.connections.get_mut(&connection) else { return };
        usage.bytes -= bytes;
        self.total -= bytes;
    }

    fn forget(&mut self, connection: u64) {
        if let Some(usage) = self.connections.remove(&connection) {
            self.total -= usage.bytes;
        }
    }
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Totals { limit, total: 0, connections: HashMap::new() })))
    }

    /// The budget cancels `close` when it needs this connection's memory back.
    pub fn open(&self, connection: u64, close: CancellationToken) -> Arc<Account> {
        self.0.lock().connections.insert(connection, Usage { bytes: 0, close });
        Arc::new(Account { budget: self.clone(), connection })
    }
}

/// What one connection holds.
pub struct Account {
    budget: Budget,
    connection: u64,
}

impl Account {
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let charge = Charge { account: self.clone(), bytes: AtomicUsize::new(0) };
        charge.add(bytes);
        charge
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.budget.0.lock().forget(self.connection);
    }
}

/// Bytes that count against the budget until this is dropped.
pub struct Charge {
    account: Arc<Account>,
    bytes: AtomicUsize,
}

impl Charge {
    pub fn add(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.account.budget.0.lock().add(self.account.connection, bytes);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.budget.0.lock().subtract(self.account.connection, *self.bytes.get_mut());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_closes_the_connection_that_holds_the_most() {
        for (case, charges, expected) in [
            ("exactly spent", &[(0, 60), (1, 40)][..], [false, false, false]),
            ("a small newcomer", &[(0, 40), (1, 60), (2, 1)], [false, true, false]),
            ("a large newcomer", &[(0, 30), (1, 30), (2, 50)], [false, false, true]),
            ("many small charges", &[(0, 20), (0, 20), (0, 20), (1, 40), (2, 1)], [true, false, false]),
            ("a closed one frees its share", &[(0, 101), (0, 90), (1, 50), (2, 50)], [true, false, false]),
        ] {
            let budget = Budget::new(100);
            let closes = [(); 3].map(|()| CancellationToken::new());
            let accounts = [0, 1, 2].map(|index| budget.open(index as u64, closes[index].clone()));
            let held: Vec<_> = charges.iter().map(|&(index, bytes)| accounts[index].charge(bytes)).collect();
            assert_eq!(closes.map(|close| close.is_cancelled()), expected, "{case}");
            drop(held);
            assert_eq!(budget.0.lock().total, 0, "{case}");
            drop(accounts);
            assert!(budget.0.lock().connections.is_empty(), "{case}");
        }
    }
}
