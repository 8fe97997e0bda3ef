//! Deletes objects when the test that made them has ended. A shared hub would otherwise work for them until the last test.

use std::cell::RefCell;
use std::thread;

use super::{Client, Value};

struct Doomed(Vec<(Client, String)>);

impl Drop for Doomed {
    fn drop(&mut self) {
        let objects = std::mem::take(&mut self.0);
        // The runtime cannot be entered from a thread that is ending.
        let deleting = thread::spawn(move || {
            for (client, path) in objects {
                // The object may be gone, and so may a hub of the test's own.
                drop(client.try_call("DELETE", &path, &Value::Null));
            }
        });
        drop(deleting.join());
    }
}

thread_local! {
    static DOOMED: RefCell<Doomed> = const { RefCell::new(Doomed(Vec::new())) };
}

pub fn delete_after_test(client: &Client, path: &str) {
    // Each test runs on a thread that has its name. One that it starts has none, and ends too soon.
    if thread::current().name().is_some_and(|name| name != "main") {
        DOOMED.with_borrow_mut(|doomed| doomed.0.push((client.clone(), path.into())));
    }
}
