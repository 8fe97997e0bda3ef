//! hubgate's own credential for an OCM member: a ManagedServiceAccount, and a ManifestWork that gives it its rights.
//!
//! The member writes the token, its CA and its address. So the token is read from that member's namespace alone, and
//! is sent to that member's address alone: a false claim can harm no other cluster's credential.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::client::{Client, Scope, kubeconfig};
use crate::credentials::error::{Error, Result, ResultExt};
use crate::credentials::member::{Address, Member};
use crate::credentials::problem::{Problem, Reason};
use crate::credentials::token::{Claims, Consumer, claims_of};
use crate::hash::fingerprint;
use crate::kinds::core::Secret;
use crate::kinds::ocm::ManagedCluster;
use crate::kinds::ocm_addons::{ACCOUNT_ADD_ON, AccountSpec, AddOn, ManagedServiceAccount, Rotation};
use crate::kinds::ocm_works::{APPLIED, ManifestWork, WorkSpec, Workload};
use crate::kinds::rbac::{self, ClusterRole, ClusterRoleBinding};
use crate::kinds::{Head, Key, Meta, Typed, syntax};
use crate::names::{MANAGED_BY, NAME};

/// How long a token is valid. The agent replaces it before then. Nothing can revoke it without the agent, so it is
/// short.
const VALIDITY: &str = "24h";
/// The role of hubgate's own account, which has to bind whichever role an export names.
const ROLE: &str = "cluster-admin";

/// hubgate's credential for an OCM member. Each kind of export has its own, so that each can give its own up.
pub struct Access {
    /// The key of the ManagedServiceAccount, its Secret and the ManifestWork, in the cluster's namespace.
    pub key: Key,
}

fn is_ours(stored: &Meta) -> bool {
    stored.label(MANAGED_BY) == Some(NAME)
}

impl Access {
    pub fn new(cluster: &str, consumer: Consumer) -> Self {
        Self { key: Key::new(cluster, &format!("{NAME}-{}", consumer.id)) }
    }

    fn cluster(&self) -> &str {
        &self.key.namespace
    }

    fn meta(&self) -> Meta {
        Meta::named(&self.key.namespace, &self.key.name).labelled(MANAGED_BY, NAME)
    }

    /// Asks for the token and its rights, and fails until the member's agents have supplied both.
    pub async fn obtain(&self, writer: &Client) -> Result<()> {
        let spec = AccountSpec { rotation: Rotation { validity: VALIDITY.into() } };
        let account = ManagedServiceAccount { metadata: self.meta(), spec, ..Default::default() };
        let account = match writer.ensure(&account, is_ours).await {
            Err(error) if error.is_not_found() => return Err(self.lacks_add_on().into()),
            made => made.context("cannot ask for a ManagedServiceAccount")?,
        };
        let secret = writer.get::<Secret>(&self.key).await?;
        let Some(token) = secret.as_ref().and_then(|secret| secret.text("token")) else {
            return Err(self.why_no_token(writer, &account).await?.into());
        };
        let work = writer.ensure(&self.work(&self.account_of(token)?), is_ours).await;
        let work = work.context("cannot write the ManifestWork that binds hubgate's account")?;
        match work
            .status
            .conditions
            .get(APPLIED)
            .filter(|applied| applied.observed_generation == work.metadata.generation)
        {
            Some(applied) if applied.is_true() => Ok(()),
            Some(failed) => Err(Error::other(format!("ManifestWork {} is not applied: {}", self.key, failed.message))),
            None => {
                Err(Problem::waiting(format!("waiting for the work agent to apply ManifestWork {}", self.key)).into())
            }
        }
    }

    async fn why_no_token(&self, hub: &Client, account: &ManagedServiceAccount) -> Result<Problem> {
        if let Some(failed) = account.status.get("TokenReported").filter(|reported| !reported.is_true()) {
            return Ok(Problem::failing(Reason::Failed, format!("the add-on cannot make a token: {}", failed.message)));
        }
        Ok(match hub.get::<Head<AddOn>>(&Key::new(self.cluster(), ACCOUNT_ADD_ON)).await? {
            Some(_) => Problem::waiting(format!("waiting for the add-on's agent to write Secret {}", self.key)),
            None => self.lacks_add_on(),
        })
    }

    fn lacks_add_on(&self) -> Problem {
        let enable = format!("clusteradm addon enable --names {ACCOUNT_ADD_ON} --clusters {}", self.cluster());
        Problem::failing(
            Reason::NoAddOn,
            format!("it lacks OCM's add-on {ACCOUNT_ADD_ON}; install that on the hub, and run `{enable}`"),
        )
    }

    /// The agent's namespace differs between installs, so the token has to say it.
    fn account_of(&self, token: &str) -> Result<Key> {
        let account = claims_of::<Claims>(token).and_then(|claims| rbac::account_of(&claims.sub));
        let account =
            account.filter(|account| account.name == self.key.name && syntax::is_dns_label(&account.namespace));
        account.ok_or_else(|| Error::other(format!("the token in Secret {} is not that of its account", self.key)))
    }

    fn work(&self, account: &Key) -> ManifestWork {
        let metadata = Meta::named("", &self.key.name).labelled(MANAGED_BY, NAME);
        let binding = ClusterRoleBinding::new::<ClusterRole>(metadata, ROLE, vec![rbac::account(account)]);
        let spec =
            WorkSpec { workload: Workload { manifests: vec![json!(Typed::new(&binding))] }, ..Default::default() };
        ManifestWork { metadata: self.meta(), spec, ..Default::default() }
    }

    /// The member, as far as the hub has a token for it already.
    pub async fn read(&self, hub: &Client) -> Result<Member> {
        let missing = |what: String| Error::from(Problem::failing(Reason::NoRoute, format!("there is no {what}")));
        let cluster = hub.get::<ManagedCluster>(&Key::global(self.cluster())).await?;
        let claimed = cluster.and_then(|cluster| cluster.spec.managed_cluster_client_configs.into_iter().next());
        let claimed = claimed.ok_or_else(|| missing(format!("address of ManagedCluster {}", self.cluster())))?;
        let secret = hub.get::<Secret>(&self.key).await?.unwrap_or_default();
        let token = secret.text("token").ok_or_else(|| missing(format!("token in Secret {}", self.key)))?;
        member(&claimed.url, &claimed.ca_bundle, secret.text("ca.crt"), token).map_err(|why| {
            let message =
                format!("spec.managedClusterClientConfigs[0] of ManagedCluster {} is refused: {why}", self.cluster());
            Problem::failing(Reason::NoAddress, message).into()
        })
    }

    /// Withdraws the request for a token. The member's agents then remove the account and its binding.
    pub async fn give_up(&self, writer: &Client) -> Result<()> {
        writer.remove::<ManifestWork>(&self.key, is_ours).await?;
        Ok(writer.remove::<ManagedServiceAccount>(&self.key, is_ours).await?)
    }
}

/// A warning for `uninstall`, which leaves these credentials so that leftovers can still be removed. It goes on if they
/// cannot be read.
pub async fn access_warning(hub: &Client) -> Option<String> {
    let ours = format!("{MANAGED_BY}={NAME}");
    let accounts = hub.list::<Head<ManagedServiceAccount>>(&Scope::all().labelled(&ours)).await.ok()?;
    (!accounts.is_empty()).then(|| {
        format!(
            "{} accounts of hubgate's are still administrators of OCM members. When `hubgate leftovers` no longer needs them, run `kubectl delete manifestworks,managedserviceaccounts -A -l {ours}`.",
            accounts.len()
        )
    })
}

/// With no bundle, the system's roots count. A bundle is never renewed, so the add-on's CA, which is, counts beside it.
fn member(url: &str, bundle: &str, current: Option<&str>, token: &str) -> Result<Member, &'static str> {
    let bundle = STANDARD.decode(bundle).map_err(|_| "its caBundle is not base64")?;
    let mut certificates = pem::parse_many(&bundle).map_err(|_| "its caBundle is not PEM")?;
    if !bundle.is_empty() {
        let newer = pem::parse_many(current.unwrap_or_default()).unwrap_or_default();
        let newer: Vec<_> = newer.into_iter().filter(|certificate| !certificates.contains(certificate)).collect();
        certificates.extend(newer);
        if certificates.is_empty() {
            return Err("its caBundle is not PEM");
        }
    }
    let authorities = kubeconfig::certificates_as_pem(&certificates.iter().map(pem::Pem::contents).collect::<Vec<_>>());
    let address = Address::new(url, &authorities);
    let mut config = address.config()?;
    config.auth_info = kubeconfig::token_user(token);
    Ok(Member { fingerprint: fingerprint(format!("{url} {authorities} {token}")), address, config })
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;

    use super::*;

    #[test]
    fn only_the_account_that_was_asked_for_is_bound() {
        let access = Access::new("edge", Consumer { id: "exports", title: "", needs_discovery: true });
        for (subject, expected) in [
            ("system:serviceaccount:agent:hubgate-exports", Some(Key::new("agent", "hubgate-exports"))),
            ("system:serviceaccount:agent:default", None),
            ("system:serviceaccount::hubgate-exports", None),
            ("hubgate-exports", None),
        ] {
            let token = format!("head.{}.seal", URL_SAFE_NO_PAD.encode(json!({ "sub": subject }).to_string()));
            assert_eq!(access.account_of(&token).ok(), expected, "{subject}");
        }
        assert!(access.account_of("opaque").is_err());
    }

    #[test]
    fn a_claimed_address_is_verified_https_or_nothing() {
        let [old, new] = [[1], [2]].map(|der| kubeconfig::certificates_as_pem(&[der]));
        let bundle = STANDARD.encode(&old);
        for (url, bundle, current, expected) in [
            ("https://edge", bundle.as_str(), &old, Ok(old.clone())),
            ("https://edge", &bundle, &new, Ok(format!("{old}{new}"))),
            ("https://edge", "", &new, Ok(String::new())),
            ("https://edge", "!", &new, Err("its caBundle is not base64")),
            ("https://edge", "bm8=", &String::new(), Err("its caBundle is not PEM")),
            ("http://edge", &bundle, &old, Err("its server is not a plain https URL")),
        ] {
            let found = member(url, bundle, Some(current), "token").map(|member| member.address.authorities);
            assert_eq!(found, expected, "{url} {bundle}");
        }
    }
}
