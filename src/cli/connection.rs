//! How a command finds its hub.

use std::path::{Path, PathBuf};

use anyhow::Context;
use kube::config::Kubeconfig;

use crate::client::kubeconfig::read;
use crate::client::{Client, Error};

const UNUSABLE: &str = "cannot use the kubeconfig";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig to use, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl Connection {
    pub async fn open(&self) -> anyhow::Result<Client> {
        let mut file = Kubeconfig::default();
        // As for kubectl, only a file that `--kubeconfig` names has to exist.
        for path in self.files().into_iter().filter(|path| self.kubeconfig.is_some() || path.exists()) {
            let next = read_file(&path).with_context(|| format!("cannot read {}", path.display()))?;
            file = file.merge(next)?;
        }
        let config = if self.kubeconfig.is_none() && self.context.is_none() && file.current_context.is_none() {
            kube::Config::incluster().with_context(|| {
                let searched: Vec<_> = self.files().iter().map(|path| path.display().to_string()).collect();
                format!(
                    "no hub to talk to: {} is missing or has no current context; set KUBECONFIG. This is no pod either",
                    searched.join(", ")
                )
            })?
        } else {
            configure(&file, self.context.as_deref()).context(UNUSABLE)?
        };
        Client::new(config).map_err(|error| match error {
            // No server has been asked yet: this is a plugin's or a file's failure.
            Error::Transport(cause) => anyhow::Error::from(cause).context(UNUSABLE),
            other => other.into(),
        })
    }

    fn files(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        }
    }
}

fn configure(file: &Kubeconfig, context: Option<&str>) -> anyhow::Result<kube::Config> {
    let mut selected = read::select(file, context)?;
    let user = &mut selected.user;
    // The rest is what kubectl chooses where kube would choose otherwise.
    if user.token_file.as_ref().is_some_and(|path| Path::new(path).exists()) {
        user.token = None;
    }
    if user.client_certificate.is_some() || user.client_certificate_data.is_some() {
        user.exec = None;
    }
    Ok(read::usable(selected.into_kubeconfig().try_into()?)?)
}

fn read_file(path: &Path) -> anyhow::Result<Kubeconfig> {
    // It goes by the byte-order mark, as PowerShell writes UTF-16.
    let mut file = read::parse(&encoding_rs::UTF_8.decode(&std::fs::read(path)?).0)?;
    // The paths in a kubeconfig start at its own folder.
    let path = std::path::absolute(path)?;
    let resolve = |field: &mut Option<String>| {
        if let Some(name) = field
            && let Some(folder) = path.parent()
        {
            *name = folder.join(&name).to_string_lossy().into_owned();
        }
    };
    for cluster in file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        resolve(&mut cluster.certificate_authority);
    }
    for user in file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        resolve(&mut user.client_certificate);
        resolve(&mut user.client_key);
        resolve(&mut user.token_file);
        // A bare command is looked for in PATH.
        if let Some(exec) = &mut user.exec
            && exec.command.as_ref().is_some_and(|command| command.contains(std::path::MAIN_SEPARATOR))
        {
            resolve(&mut exec.command);
        }
    }
    Ok(file)
}
