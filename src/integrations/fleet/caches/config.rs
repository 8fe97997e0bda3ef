//! Fleet's own settings, from its controller's ConfigMap, and what hubgate derives from them.

use std::sync::Arc;
use std::time::Duration;

use crate::integrations::fleet::decision;
use crate::integrations::fleet::settings::{DEFAULT_SYSTEM_NAMESPACE, Settings};
use crate::kinds::Key;
use crate::kinds::fleet::{AgentInternals, AgentValues, ControllerConfig, ControllerConfigMap};
use crate::runtime::cache::Cache;

/// Reads the cached ConfigMap of Fleet's controller.
pub struct FleetConfig {
    pub settings: Arc<Settings>,
    pub cache: Arc<Cache<ControllerConfigMap>>,
    /// The value of `--silent-after`, which a long check-in interval raises.
    pub min_silent_after: Duration,
}

impl FleetConfig {
    pub fn get(&self) -> anyhow::Result<Arc<ControllerConfig>> {
        let key = self.settings.config_map();
        let Some(parsed) = self.cache.get(&key).and_then(|map| map.data.config.clone()) else {
            return Ok(Arc::default());
        };
        parsed.map_err(|problem| anyhow::anyhow!("key config of ConfigMap {key} does not parse: {problem}"))
    }

    pub fn silent_after(&self) -> Duration {
        let interval = self.get().ok().and_then(|config| config.agent_checkin_interval.clone());
        decision::silent_after(self.min_silent_after, interval.as_deref())
    }

    /// The Helm values for an agent. `token` is the registration token or the invitation that `bearer` belongs to.
    pub fn agent_values(&self, token: &Key, bearer: String) -> anyhow::Result<AgentValues> {
        let config = self.get()?;
        let system_namespace =
            Some(self.settings.system_namespace.clone()).filter(|name| name != DEFAULT_SYSTEM_NAMESPACE);
        Ok(AgentValues {
            agent_tls_mode: String::new(),
            api_server_ca: String::from_utf8(config.api_server_ca.0.clone())?,
            api_server_url: config.api_server_url.clone(),
            client_id: String::new(),
            cluster_namespace: token.namespace.clone(),
            internal: AgentInternals { system_namespace: system_namespace.unwrap_or_default() },
            system_registration_namespace: self.settings.credential_namespace.clone(),
            token: bearer,
            token_name: token.name.clone(),
        })
    }
}
