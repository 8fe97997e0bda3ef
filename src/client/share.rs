//! Each server's share of the one budget for all that servers send: replies on their way, and what is cached of members.
//!
//! Each buffer or cache holds a [`Charge`] against its server's [`Share`]. When the budget runs out, the server that
//! holds the most is cut off, so that the others go on. The hub is never cut off.

use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::error::Error;
use super::limits::{Excess, Server};
use crate::budget::{self, Account, Budget};

pub const DEFAULT_BUDGET_MIB: u32 = 128;

#[derive(Clone)]
pub struct Share {
    pub server: Server,
    budget: Budget,
    budget_mib: usize,
    holding: Arc<Mutex<Weak<Holding>>>,
}

/// What a server's charges hold together, until the last is dropped or the server is cut off.
struct Holding {
    account: Arc<Account>,
    cut_off: CancellationToken,
    /// The limit that the server broke, unless it was cut off to free the budget.
    excess: OnceLock<Excess>,
}

impl Share {
    /// The hub's share of a new budget.
    pub fn of_hub(budget_mib: u32) -> Self {
        let budget_mib = budget_mib as usize;
        Self { server: Server::Hub, budget: Budget::new(budget_mib << 20, || ()), budget_mib, holding: Arc::default() }
    }

    /// A share of the same budget for another server.
    pub fn for_another(&self, server: Server) -> Self {
        Self { server, holding: Arc::default(), ..self.clone() }
    }

    /// An empty charge. It starts afresh even if the server was cut off before.
    pub fn charge(&self) -> Charge {
        let mut current = self.holding.lock();
        let holding = current.upgrade().filter(|holding| !holding.cut_off.is_cancelled()).unwrap_or_else(|| {
            let cut_off = CancellationToken::new();
            let account = self.budget.open((self.server != Server::Hub).then(|| cut_off.clone()));
            Arc::new(Holding { account, cut_off, excess: OnceLock::new() })
        });
        *current = Arc::downgrade(&holding);
        Charge { bytes: holding.account.charge(0), holding, share: self.clone() }
    }

    fn beyond_budget(&self) -> Excess {
        Excess::Budget { mib: self.budget_mib }
    }
}

/// Memory that is held for one server, until this is dropped.
pub struct Charge {
    bytes: budget::Charge,
    holding: Arc<Holding>,
    share: Share,
}

impl Charge {
    /// Charges `bytes` more. Fails if the server has been cut off, by this charge or earlier.
    pub fn add(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes.add(bytes);
        if self.share.server == Server::Hub {
            return if self.share.budget.is_overspent() { Err(self.share.beyond_budget().into()) } else { Ok(()) };
        }
        // No server needs to take half of the budget before it is stopped.
        if self.holding.account.bytes() > (self.share.budget_mib << 20) / 2 {
            self.holding.account.close();
        }
        Ok(self.check()?)
    }

    pub fn release(&mut self, bytes: usize) {
        self.bytes.release(bytes);
    }

    /// Cuts the server off if `error` says that it has broken a limit. With the hub, only the call fails.
    pub fn cut_off_for(&self, error: &Error) {
        if let Error::TooLarge(excess) = error
            && self.share.server != Server::Hub
        {
            self.holding.excess.get_or_init(|| *excess);
            self.holding.account.close();
        }
    }

    /// Fails if the server has been cut off since this charge was made.
    pub fn check(&self) -> Result<(), Excess> {
        if !self.holding.cut_off.is_cancelled() {
            return Ok(());
        }
        Err(self.holding.excess.get().copied().unwrap_or(self.share.beyond_budget()))
    }

    /// Waits until the server is cut off, and returns why.
    pub fn cut_off(&self) -> impl Future<Output = Error> + use<> {
        let holding = self.holding.clone();
        let beyond_budget = self.share.beyond_budget();
        async move {
            holding.cut_off.cancelled().await;
            holding.excess.get().copied().unwrap_or(beyond_budget).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn holding(share: &Share, mib: usize) -> Charge {
        let mut charge = share.charge();
        let _ = charge.add(mib * MIB);
        charge
    }

    #[test]
    fn the_member_that_holds_the_most_is_cut_off_and_never_the_hub() {
        // The MiB of the hub and of each member, in order of arrival, and who is cut off in the end.
        for (hubs, members, expected) in [
            (10, &[30, 30, 30][..], &[][..]),
            (0, &[51], &[0]),
            (0, &[40, 45, 20], &[1]),
            (0, &[20, 40, 45], &[2]),
            (90, &[5, 4, 3], &[0]),
            (100, &[1, 1], &[0, 1]),
        ] {
            let hub = Share::of_hub(100);
            let of_hub = holding(&hub, hubs);
            let charges: Vec<_> = members.iter().map(|&mib| holding(&hub.for_another(Server::Member), mib)).collect();
            let cut: Vec<_> = (0..charges.len()).filter(|&member| charges[member].check().is_err()).collect();
            assert_eq!(cut, expected, "{hubs} {members:?}");
            assert!(of_hub.check().is_ok());
        }
    }

    #[test]
    fn a_members_charges_count_together_and_it_starts_afresh_after_a_cut() {
        let hub = Share::of_hub(100);
        let member = hub.for_another(Server::Member);
        let before = [holding(&member, 30), holding(&member, 30)];
        assert!(before.iter().all(|charge| charge.check().is_err()));
        let after = holding(&member, 40);
        drop(before);
        assert!(after.check().is_ok());
        assert_eq!(after.holding.account.bytes(), 40 * MIB);
    }

    #[test]
    fn the_hub_makes_room_for_itself_and_alone_beyond_the_budget_loses_one_call() {
        let hub = Share::of_hub(100);
        let member = holding(&hub.for_another(Server::Member), 40);
        let mut first = holding(&hub, 70);
        assert!(member.check().is_err());
        assert!(hub.charge().add(40 * MIB).is_err());
        assert!(first.add(MIB).is_ok());
    }
}
