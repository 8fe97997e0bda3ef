//! The files that `policy test` and `policy diff` are given.

use std::path::PathBuf;

use crate::cli::documents::{self, Document};
use crate::cli::output::note;
use crate::cli::suite::Suite;

#[derive(clap::Args)]
pub struct FileFlags {
    /// A file or folder of policies, cases or both; - is standard input
    #[arg(short, long = "filename", required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl FileFlags {
    pub fn read(&self) -> anyhow::Result<Vec<Document>> {
        let mut documents = Vec::new();
        for file in &self.files {
            documents.extend(documents::read(file)?);
        }
        Ok(documents)
    }
}

/// Shows the warnings and the mistakes. `consequence` says what a mistake prevents.
pub fn check<'a>(documents: &'a [Document], consequence: &str) -> anyhow::Result<Suite<'a>> {
    let suite = Suite::read(documents);
    for line in suite.warnings.iter().chain(&suite.mistakes) {
        note(line);
    }
    anyhow::ensure!(suite.mistakes.is_empty(), "the files have mistakes, so {consequence}");
    Ok(suite)
}
