//! A budget of memory that many peers share, such as a port's connections, or the servers that hubgate reads from.
//!
//! When it is spent, the account of the peer that holds the most is closed. A peer that holds no more than an equal
//! share is therefore always served, whatever the others do.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Budget(Arc<Mutex<Totals>>);

struct Totals {
    limit: usize,
    /// The sum over `accounts`.
    total: usize,
    accounts: HashMap<u64, Usage>,
    next_id: u64,
    on_eviction: fn(),
}

struct Usage {
    bytes: usize,
    /// Cancelled to close the account. `None` for one that is never closed.
    close: Option<CancellationToken>,
}

impl Totals {
    fn add(&mut self, account: u64, bytes: usize) {
        // A peer whose account was closed is about to free all that it has.
        let Some(usage) = self.accounts.get_mut(&account) else { return };
        usage.bytes += bytes;
        self.total += bytes;
        while self.total > self.limit {
            let closable = self.accounts.iter().filter(|(_, usage)| usage.close.is_some() && usage.bytes > 0);
            let Some((&largest, _)) = closable.max_by_key(|(_, usage)| usage.bytes) else { return };
            self.close(largest);
            (self.on_eviction)();
        }
    }

    fn subtract(&mut self, account: u64, bytes: usize) {
        let Some(usage) = self.accounts.get_mut(&account) else { return };
        usage.bytes -= bytes;
        self.total -= bytes;
    }

    fn close(&mut self, account: u64) {
        if let Some(close) = self.forget(account).and_then(|usage| usage.close) {
            close.cancel();
        }
    }

    fn forget(&mut self, account: u64) -> Option<Usage> {
        self.accounts.remove(&account).inspect(|usage| self.total -= usage.bytes)
    }
}

impl Budget {
    /// A budget of `limit` bytes. `on_eviction` is called for each account that is closed to make room.
    pub fn new(limit: usize, on_eviction: fn()) -> Self {
        Self(Arc::new(Mutex::new(Totals { limit, total: 0, accounts: HashMap::new(), next_id: 0, on_eviction })))
    }

    /// Opens an account. The budget cancels `close` to get its memory back; without one, it is never closed.
    pub fn open(&self, close: Option<CancellationToken>) -> Arc<Account> {
        let mut totals = self.0.lock();
        let id = totals.next_id;
        totals.next_id += 1;
        totals.accounts.insert(id, Usage { bytes: 0, close });
        Arc::new(Account { budget: self.clone(), id })
    }

    /// Whether the accounts that are never closed hold more than the limit by themselves.
    pub fn is_overspent(&self) -> bool {
        let totals = self.0.lock();
        totals.total > totals.limit
    }
}

/// What one peer holds.
pub struct Account {
    budget: Budget,
    id: u64,
}

impl Account {
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let charge = Charge { account: self.clone(), bytes: AtomicUsize::new(0) };
        charge.add(bytes);
        charge
    }

    pub fn bytes(&self) -> usize {
        self.budget.0.lock().accounts.get(&self.id).map_or(0, |usage| usage.bytes)
    }

    pub fn close(&self) {
        self.budget.0.lock().close(self.id);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.budget.0.lock().forget(self.id);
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
        self.account.budget.0.lock().add(self.account.id, bytes);
    }

    pub fn release(&mut self, bytes: usize) {
        let held = self.bytes.get_mut();
        let released = bytes.min(*held);
        *held -= released;
        self.account.budget.0.lock().subtract(self.account.id, released);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.release(usize::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_closes_the_account_that_holds_the_most() {
        for (case, charges, expected) in [
            ("exactly spent", &[(0, 60), (1, 40)][..], [false, false, false]),
            ("a small newcomer", &[(0, 40), (1, 60), (2, 1)], [false, true, false]),
            ("a large newcomer", &[(0, 30), (1, 30), (2, 50)], [false, false, true]),
            ("many small charges", &[(0, 20), (0, 20), (0, 20), (1, 40), (2, 1)], [true, false, false]),
            ("a closed one frees its share", &[(0, 101), (0, 90), (1, 50), (2, 50)], [true, false, false]),
        ] {
            let budget = Budget::new(100, || ());
            let closes = [(); 3].map(|()| CancellationToken::new());
            let accounts = closes.clone().map(|close| budget.open(Some(close)));
            let held: Vec<_> = charges.iter().map(|&(index, bytes)| accounts[index].charge(bytes)).collect();
            assert_eq!(closes.map(|close| close.is_cancelled()), expected, "{case}");
            drop(held);
            assert_eq!(budget.0.lock().total, 0, "{case}");
            drop(accounts);
            assert!(budget.0.lock().accounts.is_empty(), "{case}");
        }
    }
}
