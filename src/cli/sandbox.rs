//! `hubgate sandbox`.

use std::path::PathBuf;
use std::time::Duration;

use super::{note, say};
use crate::sandbox::{ControlPlane, Options, Project, Sandbox};
use crate::server::{Features, Integration};

/// Start a throwaway real hub with hubgate installed, until Ctrl-C
#[derive(clap::Args)]
#[command(
    after_help = "No upstream controller runs in the sandbox, so hubgate stands alone unless --standalone or --beside says otherwise.

Examples:
  hubgate sandbox
  hubgate sandbox --enable argocd,azure,project-secrets,api     with a member cluster
  hubgate sandbox --enable ocm -- --log-level debug"
)]
pub struct Args {
    #[command(flatten)]
    features: Features,
    /// Stand in for no upstream controller, so that you can run the real ones
    #[arg(long, conflicts_with = "standalone")]
    beside: bool,
    /// Use the real CRDs in this folder's subfolders instead of small stand-ins
    #[arg(long, env = "HUBGATE_TEST_CRDS", value_name = "DIR")]
    crds: Option<PathBuf>,
    /// More flags for `hubgate serve`
    #[arg(last = true)]
    serve_flags: Vec<String>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut features = self.features;
        if features.standalone.is_empty() && !self.beside {
            features.standalone =
                features.enable.iter().copied().filter(|integration| integration.can_stand_alone()).collect();
        }
        features.check()?;
        let options = Options {
            serve_flags: self.serve_flags,
            real_crds: self.crds,
            projects: Project::ALL.into(),
            ..Options::new(std::env::current_exe()?, features.flags())
        };
        let mut termination = std::pin::pin!(super::termination()?);
        note("Starting etcd, kube-apiserver, kube-controller-manager and hubgate...");
        let (mut sandbox, _member) = tokio::select! {
            started = tokio::task::spawn_blocking(move || start(options, &features)) => started??,
            () = &mut termination => return Ok(()),
        };
        while tokio::time::timeout(Duration::from_secs(1), &mut termination).await.is_err() {
            sandbox.hub.check()?;
            sandbox.server.iter_mut().try_for_each(|server| server.process.check())?;
        }
        Ok(())
    }
}

fn start(options: Options, features: &Features) -> anyhow::Result<(Sandbox, Option<ControlPlane>)> {
    let sandbox = Sandbox::start(options)?;
    let mut hints = vec![format!("{} get joinpolicies", sandbox.hub.kubectl_path().display())];
    if features.is_standalone(Integration::Fleet) && !features.observe {
        sandbox.fleet_token("default")?;
        hints.push("hubgate join fleet --token default --client-id store-1 -o store-1.kubeconfig".into());
    }
    if features.has(Integration::Ocm) {
        hints.push(format!(
            "hubgate join ocm --kubeconfig {} --cluster edge-1 -o edge-1.kubeconfig &",
            sandbox.ocm_bootstrap()?.display()
        ));
        hints.push("hubgate accept -c edge-1 --wait".into());
    }
    let member = features.delivers().then(ControlPlane::start_member).transpose()?;
    if let Some(member) = &member {
        sandbox.introduce(member)?;
        note("A member cluster is known to the hub as Cluster API's default/member and as Rancher's c-member.");
        hints.push(format!("kubectl --kubeconfig {} get namespaces", member.kubeconfig.display()));
    }
    note(format!("The hub is up, with its logs in {}. Ctrl-C removes it all.", sandbox.hub.workdir.path.display()));
    note("In another terminal, run the `export` line below, and then try:");
    hints.iter().for_each(|hint| note(format!("  {hint}")));
    say(format!("export KUBECONFIG={}", sandbox.hub.kubeconfig.display()));
    Ok((sandbox, member))
}
