//! Saves a credential to disk.

use std::io::Write;
use std::path::Path;

use anyhow::Context as _;
use tempfile::NamedTempFile;

/// A file that only its owner can read, and that replaces `path` in one step once it is written.
pub struct PrivateFile<'a> {
    path: &'a Path,
}

impl<'a> PrivateFile<'a> {
    /// Fails now, before anything is asked of a server, if `path` cannot be written. It leaves nothing behind, as the
    /// command may be interrupted while it waits.
    pub fn prepare(path: &'a Path) -> anyhow::Result<Self> {
        anyhow::ensure!(!path.exists() || path.is_file(), "{} is not a regular file", path.display());
        let file = Self { path };
        file.draft()?;
        Ok(file)
    }

    pub fn write(self, content: &str) -> anyhow::Result<()> {
        let mut draft = self.draft()?;
        draft.write_all(content.as_bytes())?;
        draft.persist(self.path).with_context(|| self.unwritable())?;
        Ok(())
    }

    fn draft(&self) -> anyhow::Result<NamedTempFile> {
        NamedTempFile::new_in(std::path::absolute(self.path)?.parent().unwrap_or(self.path))
            .with_context(|| self.unwritable())
    }

    fn unwritable(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}
