//! Argo CD's cluster Secret, our record on it, and when its token is due. All pure.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::export::{Export, Terms};
use super::ownership::SEAL;
use super::source::{Route, Source, SourceId, SourceKind};
use crate::credentials::SOURCE;
use crate::credentials::courier::Wanted;
use crate::credentials::member::Address;
use crate::hash::fingerprint;
use crate::kinds::core::{OPAQUE, Secret};
use crate::kinds::{Key, Kind, Meta, Record, is_default, verrazzano};
use crate::runtime::clock::{self, Timestamp};

pub const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
/// A label: the export that the Secret was written for.
pub const EXPORT: &str = "hubgate.dev/export";
/// A [`TokenRecord`]. Argo CD drops data keys that it does not know, so our state lives in annotations.
pub const TOKEN: &str = "hubgate.dev/token";
/// Asks for a new token. Any value that the record does not have yet will do.
pub const ROTATE: &str = "hubgate.dev/rotate";
/// On the Secret of a cluster that was deleted while paused, which is how `clusterctl move` takes one away.
pub const MOVED: &str = "hubgate.dev/moved";
/// The `serverName` that we put in `config`, so that it can be told from one that a user put there.
const SERVER_NAME: &str = "hubgate.dev/server-name";
/// Each of these would win over our token, or go along with it.
const OTHER_CREDENTIALS: [&str; 4] = ["username", "password", "awsAuthConfig", "execProviderConfig"];
/// A server that gives tokens almost no life must not make us mint without pause.
const SHORTEST_USE: Duration = Duration::from_secs(1);

/// The token in a Secret. ApplicationSets show annotations, so nothing here is secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenRecord {
    /// Its name at whoever issued it.
    pub id: String,
    pub fingerprint: String,
    pub issued: Timestamp,
    pub expires: Timestamp,
    pub server: String,
    pub route: Route,
    pub rights: Rights,
    /// The tokens before it, until they are revoked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retired: Vec<String>,
    /// The value of [`ROTATE`] that it answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rotate: Option<String>,
}

impl Record for TokenRecord {}

/// What the token's owner was given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rights {
    pub role: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: Vec<String>,
    /// The Rancher binding, if it was we who created it.
    #[serde(skip_serializing_if = "is_default")]
    pub binding: Option<String>,
}

impl TokenRecord {
    pub fn of(secret: &Secret) -> Option<Self> {
        Self::on(&secret.metadata)
    }

    pub fn on(secret: &Meta) -> Option<Self> {
        Self::read(secret, TOKEN)
    }

    /// `renewBefore` shrinks with a life that the issuer shortened. Up to a twentieth of jitter spreads the
    /// rotations, each of which makes Argo CD list the whole cluster again.
    pub fn due(&self, terms: &Terms) -> Timestamp {
        let life = clock::between(self.issued, self.expires).min(terms.ttl);
        let share = 1.0 - terms.renew_before.as_secs_f64() / terms.ttl.as_secs_f64().max(1.0);
        let jitter = f64::from(u8::from_str_radix(&fingerprint(&self.id)[..2], 16).unwrap_or(0)) / 255.0 / 20.0;
        clock::after(self.issued, life.mul_f64(share.clamp(0.0, 1.0) * (1.0 - jitter)).max(SHORTEST_USE))
    }

    pub fn grace_ends(&self, terms: &Terms) -> Option<Timestamp> {
        (!self.retired.is_empty()).then(|| clock::after(self.issued, terms.grace))
    }
}

pub fn server_of(secret: &Secret) -> Option<&str> {
    secret.text("server").map(|server| server.trim().trim_end_matches('/'))
}

pub fn source_of(secret: &Secret) -> Option<SourceId> {
    SourceId::parse(secret.metadata.annotation(SOURCE)?)
}

fn config_of(secret: Option<&Secret>) -> Map<String, Value> {
    secret.and_then(|secret| serde_json::from_str(secret.text("config")?).ok()).unwrap_or_default()
}

pub fn bearer_token(stored: &Secret) -> Option<String> {
    config_of(Some(stored)).get("bearerToken")?.as_str().map(Into::into)
}

/// The token that can stay, or `None` if a new one is due. Whatever is missing or malformed means "due".
pub fn current_token(stored: &Secret, server: &str, terms: &Terms, now: Timestamp) -> Option<String> {
    let (record, meta) = (TokenRecord::of(stored)?, &stored.metadata);
    let token = bearer_token(stored)?;
    let is_time = |key| meta.annotation(key).is_some_and(|text| text.parse::<Timestamp>().is_ok());
    let is_good = record.fingerprint == fingerprint(&token)
        && record.server == server
        && now < record.due(terms)
        && meta.annotation(ROTATE).is_none_or(|asked| Some(asked) == record.rotate.as_deref())
        && (!matches!(record.route, Route::Verrazzano { .. })
            || (is_time(verrazzano::CREATED) && is_time(verrazzano::EXPIRES)));
    is_good.then_some(token)
}

/// Tells this cluster's tokens for this Argo CD from all others at their issuer.
pub fn mark(id: &SourceId, argocd_namespace: &str) -> String {
    fingerprint(format!("{argocd_namespace} {id}"))
}

pub fn default_key(id: &SourceId, argocd_namespace: &str) -> Key {
    let name = match id.kind {
        SourceKind::Verrazzano => format!("{}-argocd-cluster-secret", id.key.name),
        _ => format!(
            "cluster-{}-{}",
            id.key.name.split('.').next().unwrap_or_default().chars().take(63).collect::<String>(),
            &mark(id, argocd_namespace)[..10]
        ),
    };
    Key::new(argocd_namespace, &name)
}

/// What Argo CD might call a cluster, the best first and without end.
pub fn names(id: &SourceId, display_name: &str) -> impl Iterator<Item = String> + use<> {
    let Key { namespace, name } = &id.key;
    let qualified =
        if namespace.is_empty() { format!("{display_name}-{name}") } else { format!("{namespace}-{display_name}") };
    let plain = [display_name.to_owned(), qualified.clone()];
    plain.into_iter().chain((2_u64..).map(move |number| format!("{qualified}-{number}")))
}

/// Where a cluster's Secret is, or is to be.
pub struct Place {
    pub key: Key,
    pub stored: Option<std::sync::Arc<Secret>>,
    /// What Argo CD calls the cluster. It never changes: a new name can make ApplicationSets delete workloads.
    pub name: String,
    pub seal: Option<String>,
}

pub fn wanted(
    export: &Export,
    source: &Source,
    place: &Place,
    address: &Address,
    token: &str,
    record: &TokenRecord,
) -> Wanted {
    let destination = &export.spec.argocd;
    let mut metadata = Meta::named(&place.key.namespace, &place.key.name);
    metadata.labels =
        source.meta.labels.clone().into_iter().filter(|(key, _)| destination.copy_labels.contains(key)).collect();
    metadata = (metadata.labelled(SECRET_TYPE, "cluster").labelled(EXPORT, export.name()))
        .annotated(SOURCE, &source.id.to_string())
        .annotated(TOKEN, &record.text());
    if let Some(seal) = &place.seal {
        metadata = metadata.annotated(SEAL, seal);
    }
    if let Some(name) = &address.server_name {
        metadata = metadata.annotated(SERVER_NAME, name);
    }
    if source.id.kind == SourceKind::Verrazzano {
        metadata = metadata
            .annotated(verrazzano::CREATED, &format!("{:.0}", record.issued))
            .annotated(verrazzano::EXPIRES, &format!("{:.0}", record.expires));
    }
    let (config, namespaces) = (config(place.stored.as_deref(), address, token), destination.namespaces.join(","));
    let data = [
        ("name", &place.name),
        ("server", &address.url),
        ("config", &config),
        ("project", &destination.project),
        ("namespaces", &namespaces),
    ];
    Wanted::shared(Secret::new(
        metadata,
        OPAQUE,
        data.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key, value.as_str())),
    ))
}

/// The stored `config` with our token and trust. It is loose JSON because its other fields are Argo CD's and its users'.
fn config(stored: Option<&Secret>, address: &Address, token: &str) -> String {
    let before = config_of(stored);
    let mut config = before.clone();
    let mut tls = config.get("tlsClientConfig").and_then(Value::as_object).cloned().unwrap_or_default();
    config.retain(|key, _| !OTHER_CREDENTIALS.contains(&key.as_str()));
    tls.retain(|key, _| !["certData", "keyData"].contains(&key.as_str()));
    // Argo CD leaves an empty caData out when it writes, and refuses one beside `insecure`.
    let authorities = STANDARD.encode(if address.is_insecure { "" } else { &address.authorities });
    if !authorities.is_empty() || tls.is_empty() || tls.contains_key("caData") {
        tls.insert("caData".into(), authorities.into());
    }
    tls.insert("insecure".into(), address.is_insecure.into());
    let our_server_name = stored.and_then(|stored| stored.metadata.annotation(SERVER_NAME));
    if tls.get("serverName").and_then(Value::as_str) == our_server_name {
        tls.remove("serverName");
    }
    tls.extend(address.server_name.clone().map(|name| ("serverName".into(), name.into())));
    config.extend([("bearerToken".into(), token.into()), ("tlsClientConfig".into(), tls.into())]);
    // Argo CD orders the fields its own way, which is no reason to write.
    match stored.and_then(|stored| stored.text("config")) {
        Some(text) if config == before => text.into(),
        _ => Value::from(config).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn terms() -> Terms {
        Terms { ttl: 4 * HOUR, renew_before: HOUR, grace: HOUR, role: String::new(), namespaces: Vec::new() }
    }

    fn record(id: &str, life: Duration) -> TokenRecord {
        let (issued, route) = (Timestamp::UNIX_EPOCH, Route::Verrazzano { id: "c".into() });
        let (fingerprint, expires) = (fingerprint("token"), clock::after(issued, life));
        TokenRecord {
            id: id.into(),
            fingerprint,
            issued,
            expires,
            server: "s".into(),
            route,
            rights: Rights::default(),
            retired: Vec::new(),
            rotate: None,
        }
    }

    #[test]
    fn a_token_is_due_at_three_quarters_of_its_real_life_or_a_little_earlier() {
        for (life, latest) in [(4 * HOUR, 10_800), (HOUR, 2700), (99 * HOUR, 10_800)] {
            let due: Vec<_> = (0..200).map(|id| record(&id.to_string(), life).due(&terms()).as_second()).collect();
            assert!(due.iter().all(|due| (latest * 94 / 100..=latest).contains(due)), "{due:?}");
            assert!(due.iter().collect::<std::collections::HashSet<_>>().len() > 50, "no jitter");
        }
    }

    #[test]
    fn whatever_is_in_doubt_is_due() {
        let time = "1970-01-01T00:00:00Z";
        let metadata = Meta::default()
            .annotated(TOKEN, &record("id", 4 * HOUR).text())
            .annotated(verrazzano::CREATED, time)
            .annotated(verrazzano::EXPIRES, time);
        let good = Secret::new(metadata, OPAQUE, [("config", r#"{"bearerToken":"token"}"#)]);
        let stays = |secret: &Secret, server, hours| {
            current_token(secret, server, &terms(), clock::after(Timestamp::UNIX_EPOCH, HOUR * hours)).is_some()
        };
        assert!(stays(&good, "s", 2) && !stays(&good, "s", 3) && !stays(&good, "another server", 0));
        for (key, value) in
            [(TOKEN, "{"), (verrazzano::CREATED, "yesterday"), (verrazzano::EXPIRES, ""), (ROTATE, "now")]
        {
            assert!(
                !stays(&Secret { metadata: good.metadata.clone().annotated(key, value), ..good.clone() }, "s", 0),
                "{key}"
            );
        }
        for config in [r#"{"bearerToken":"put back"}"#, "{", "{}"] {
            assert!(!stays(&Secret::new(good.metadata.clone(), OPAQUE, [("config", config)]), "s", 0), "{config}");
        }
    }

    #[test]
    fn a_users_settings_survive_and_rival_credentials_do_not() {
        let stored = |config| Secret::new(Meta::default(), OPAQUE, [("config", config)]);
        let theirs =
            stored(r#"{"proxyUrl":"p","execProviderConfig":{},"tlsClientConfig":{"serverName":"n","keyData":"k"}}"#);
        let expected = r#"{"bearerToken":"t","proxyUrl":"p","tlsClientConfig":{"caData":"Q0E=","insecure":false,"serverName":"n"}}"#;
        assert_eq!(config(Some(&theirs), &Address::new("s", "CA"), "t"), expected);
        let rewritten = r#"{"tlsClientConfig":{"insecure":false},"bearerToken":"t"}"#;
        assert_eq!(config(Some(&stored(rewritten)), &Address::new("s", ""), "t"), rewritten);
    }

    #[test]
    fn a_stored_record_opens_whole() {
        let stored = concat!(
            r#"{"id":"i","fingerprint":"f","issued":"2026-01-02T03:04:05Z","expires":"2026-01-03T03:04:05Z","server":"s","#,
            r#""route":{"kubeconfig":{"namespace":"n","name":"k"}},"rights":{"role":"r","namespaces":["a"],"binding":"b"},"#,
            r#""retired":["o"],"rotate":"t"}"#
        );
        assert_eq!(TokenRecord::read(&Meta::default().annotated(TOKEN, stored), TOKEN).unwrap().text(), stored);
    }

    #[test]
    fn a_server_name_goes_with_its_kubeconfig_only_if_we_wrote_it() {
        for (ours, wanted, expected) in [
            (Some("stored"), None, None),
            (Some("stored"), Some("new"), Some("new")),
            (Some("since edited"), None, Some("stored")),
            (None, None, Some("stored")),
        ] {
            let metadata = ours.map_or_else(Meta::default, |name| Meta::default().annotated(SERVER_NAME, name));
            let stored = Secret::new(metadata, OPAQUE, [("config", r#"{"tlsClientConfig":{"serverName":"stored"}}"#)]);
            let address = Address { server_name: wanted.map(Into::into), ..Address::new("s", "") };
            let written: Value = serde_json::from_str(&config(Some(&stored), &address, "t")).unwrap();
            assert_eq!(written["tlsClientConfig"]["serverName"].as_str(), expected, "{ours:?} {wanted:?}");
        }
    }

    #[test]
    fn a_taken_name_is_qualified_and_then_numbered() {
        for (id, expected) in [
            ("fleet/blog/prod", ["prod", "blog-prod", "blog-prod-2"]),
            ("rancher/c-1", ["prod", "prod-c-1", "prod-c-1-2"]),
        ] {
            assert_eq!(names(&SourceId::parse(id).unwrap(), "prod").take(3).collect::<Vec<_>>(), expected);
        }
    }
}
