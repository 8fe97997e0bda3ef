//! The flags of project secrets.

#[derive(clap::Args)]
pub struct ServeFlags {
    /// With --standalone project-secrets, also copy the Secrets of a project's backing namespace that have no label
    #[arg(long, env = "HUBGATE_COPY_UNMARKED_SECRETS", value_parser = clap::builder::BoolishValueParser::new())]
    pub copy_unmarked_secrets: bool,
}
