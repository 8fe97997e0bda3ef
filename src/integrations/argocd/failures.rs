//! Lets a pass go on after a failed step, and still report it.

/// Marks an error of `grant` that need not stop a token from being rotated.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Incomplete {
    /// Rights that were given before stay as they are, and there are no others.
    #[error("the role is not bound")]
    Role,
    #[error("a binding is not as the export asks")]
    Bindings,
}

/// The first error of some steps that do not depend on each other.
#[derive(Default)]
pub struct Failures(Option<anyhow::Error>);

impl Failures {
    pub fn add(&mut self, error: anyhow::Error) {
        self.0.get_or_insert(error);
    }

    pub fn note<T>(&mut self, step: Result<T, impl Into<anyhow::Error>>) {
        if let Err(error) = step {
            self.add(error.into());
        }
    }

    pub fn into_result(self) -> anyhow::Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}
