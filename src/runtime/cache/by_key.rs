//! Orders objects by their own namespace and name, so that a store keeps no second copy of those.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::sync::Arc;

use crate::kinds::{Key, Kind};

pub struct ByKey<K>(pub Arc<K>);

/// What a [`Key`] and a [`ByKey`] have in common. A set of the second can be searched with the first through this.
pub trait Keyed {
    fn namespace_and_name(&self) -> (&str, &str);
}

impl Keyed for Key {
    fn namespace_and_name(&self) -> (&str, &str) {
        (&self.namespace, &self.name)
    }
}

impl<K: Kind> Keyed for ByKey<K> {
    fn namespace_and_name(&self) -> (&str, &str) {
        (&self.0.meta().namespace, self.0.name())
    }
}

impl<'a, K: Kind> Borrow<dyn Keyed + 'a> for ByKey<K> {
    fn borrow(&self) -> &(dyn Keyed + 'a) {
        self
    }
}

macro_rules! order_by_namespace_and_name {
    ($keyed:ty $(, $kind:ident)?) => {
        impl$(<$kind: Kind>)? Ord for $keyed {
            fn cmp(&self, other: &Self) -> Ordering {
                self.namespace_and_name().cmp(&other.namespace_and_name())
            }
        }

        impl$(<$kind: Kind>)? PartialOrd for $keyed {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl$(<$kind: Kind>)? PartialEq for $keyed {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl$(<$kind: Kind>)? Eq for $keyed {}
    };
}
order_by_namespace_and_name!(ByKey<K>, K);
order_by_namespace_and_name!(dyn Keyed + '_);
