//! Saves a credential to disk.

use std::io::Write;
use std::path::Path;

use anyhow::Context as _;

/// A file that only its owner can read, and that replaces `path` in one step once it is written.
pub struct PrivateFile<'a> {
    path: &'a Path,
    draft: tempfile::NamedTempFile,
}

impl<'a> PrivateFile<'a> {
    /// Fails now, before anything is asked of a server, if `path` cannot be written.
    pub fn prepare(path: &'a Path) -> anyhow::Result<Self> {
        anyhow::ensure!(!path.exists() || path.is_file(), "{} is not a regular file", path.display());
        let draft = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path));
        Ok(Self { path, draft: draft.with_context(|| format!("cannot write {}", path.display()))? })
    }

    pub fn write(mut self, content: &str) -> anyhow::Result<()> {
        self.draft.write_all(content.as_bytes())?;
        self.draft.persist(self.path).with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(())
    }
}
