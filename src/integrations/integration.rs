//! What an integration tells the rest of hubgate. Only `name`, `about`, `rights` and `start` have no default.

use clap::Arg;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, ready};

use super::check::{Check, Probe};
use super::config::Config;
use super::rights::Rights;
#[cfg(feature = "sandbox")]
use super::sandbox::SandboxHub;
use super::uninstall::Uninstall;
use super::upstream::Upstream;
use super::wiring::Wiring;
use crate::admission::hook::Hook;
use crate::client::Client;
use crate::credentials::rotation::ExportKind;
use crate::join::protocol::JoinProtocol;
use crate::kinds::Resource;
#[cfg(feature = "sandbox")]
use crate::kinds::projects::Project;

/// A CRD that is installed with an integration.
pub struct Crd {
    pub resource: Resource,
    pub yaml: &'static str,
}

pub trait Integration: Sync {
    /// As `--enable` takes it.
    fn name(&self) -> &'static str;

    /// One line for `--help`.
    fn about(&self) -> &'static str;

    fn is_enabled_by_default(&self) -> bool {
        false
    }

    /// Whether it has an upstream controller whose part it can take.
    fn can_stand_alone(&self) -> bool {
        false
    }

    /// Whether it hands out credentials. Its `start` then calls [`Wiring::delivering`].
    fn delivers(&self) -> bool {
        false
    }

    /// Whether it switches on the aggregated API, which shows all the others and so is served from above them.
    fn serves_api(&self) -> bool {
        false
    }

    /// The join protocol that it speaks, if any. Its `start` then adds the running half to [`Wiring::joins`].
    fn protocol(&self) -> Option<&'static dyn JoinProtocol> {
        None
    }

    /// Its kind of export, if that has rotated tokens. It is how `rotate`, `leftovers` and `uninstall` find them.
    fn export_kind(&self) -> Option<ExportKind> {
        None
    }

    /// Its flags for `serve`, `manifests` and `sandbox`. The install records them for `doctor`.
    fn install_flags(&self) -> Vec<Arg> {
        Vec::new()
    }

    /// Its flags for `serve` alone.
    fn serve_flags(&self) -> Vec<Arg> {
        Vec::new()
    }

    fn check_install_flags(&self, _config: &Config) -> anyhow::Result<()> {
        Ok(())
    }

    fn rights(&self) -> Rights;

    /// Which requests its webhooks get. `start` must serve each.
    fn hooks(&self) -> Vec<Hook> {
        Vec::new()
    }

    fn crds(&self) -> Vec<Crd> {
        Vec::new()
    }

    /// The annotations that it reads from the shared cache of namespaces, which drops all others.
    fn namespace_annotations(&self) -> &'static [&'static str] {
        &[]
    }

    /// Makes its caches and its controller, and plugs them into a server that is starting.
    fn start(&self, config: &Config, wiring: &mut Wiring) -> anyhow::Result<()>;

    /// For `doctor`: the controller that it runs beside, or instead of.
    fn upstream(&self, _config: &Config) -> anyhow::Result<Option<Upstream>> {
        Ok(None)
    }

    /// For `doctor`: a dry run that its webhooks must refuse.
    fn probe<'a>(&self, _hub: &'a Client) -> Option<Probe<'a>> {
        None
    }

    /// For `doctor`, which asks disabled integrations too, so that it always lists the same checks.
    fn checks<'a>(&self, _hub: &'a Client, _config: &'a Config) -> Vec<Check<'a>> {
        Vec::new()
    }

    /// For `leftovers`: a sentence on each thing that it has still to remove, beyond what its exports have left.
    fn leftovers<'a>(&self, _hub: &'a Client) -> LocalBoxFuture<'a, anyhow::Result<Vec<String>>> {
        ready(Ok(Vec::new())).boxed()
    }

    fn uninstall_flags(&self) -> Vec<Arg> {
        Vec::new()
    }

    /// Runs before `uninstall` changes anything, and may stop it. Returns what to tell the operator at the end.
    fn prepare_uninstall<'a>(&self, _uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<Option<String>>> {
        ready(Ok(None)).boxed()
    }

    /// Leaves its revocations to the API server. Returns a sentence on each, for the operator.
    fn keep_revocations<'a>(&self, _uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<Vec<String>>> {
        ready(Ok(Vec::new())).boxed()
    }

    /// Runs once hubgate can no longer admit or write, and leaves its work to upstream.
    fn hand_back<'a>(&self, _uninstall: &'a Uninstall) -> LocalBoxFuture<'a, anyhow::Result<()>> {
        ready(Ok(())).boxed()
    }

    /// Whose CRDs the sandbox installs for it.
    #[cfg(feature = "sandbox")]
    fn projects(&self) -> &'static [Project] {
        &[]
    }

    /// Sets up what a hub's operator would have before hubgate is installed.
    #[cfg(feature = "sandbox")]
    fn seed_sandbox(&self, _hub: &dyn SandboxHub) -> anyhow::Result<()> {
        Ok(())
    }

    /// Prepares commands for the user of a running sandbox to try, and returns them.
    #[cfg(feature = "sandbox")]
    fn sandbox_hints(&self, _hub: &dyn SandboxHub, _config: &Config) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }
}
