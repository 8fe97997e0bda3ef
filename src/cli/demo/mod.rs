//! `hubgate demo`: the main job, narrated, on a sandbox. Each step checks what it tells.

mod delivery;
mod joining;
mod tour;

use std::time::Instant;

use super::output::say;
use crate::sandbox::{ControlPlane, Options, Sandbox, all_projects};
use tour::{Tour, connect, heading};

pub async fn run() -> anyhow::Result<()> {
    let started = Instant::now();
    heading("A real hub: etcd, kube-apiserver and kube-controller-manager, with hubgate in front");
    let features = ["--enable=fleet,ocm,argocd,exports,azure,project-secrets,api", "--standalone=fleet,ocm"]
        .map(String::from)
        .into();
    let options = Options { projects: all_projects(), ..Options::new(std::env::current_exe()?, features) };
    let sandbox = tokio::task::spawn_blocking(|| Sandbox::start(options)).await??;
    say(format!("   Up at {} after {:.1} s.", sandbox.hub.url, started.elapsed().as_secs_f64()));
    let tour = Tour {
        admin: connect(&sandbox.hub.kubeconfig).await?,
        bootstrap: connect(&sandbox.ocm_bootstrap()?).await?,
        sandbox,
    };
    let member = tokio::task::spawn_blocking(ControlPlane::start_member);
    tour.fleet().await?;
    tour.ocm().await?;
    tour.policy().await?;
    let member = member.await??;
    tour.argocd(&member).await?;
    tour.flux(&member)?;
    tour.secrets(&member)?;
    heading("All of it in kubectl");
    tour.kubectl("get joinrequests")?;
    tour.kubectl("get credentials")?;
    drop((tour, member));
    say("");
    say(format!(
        "That took {:.0} s, and the hub is gone again. `hubgate sandbox` starts one to play with.",
        started.elapsed().as_secs_f64()
    ));
    Ok(())
}
