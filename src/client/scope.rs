//! Which objects a call covers, and where they are in the API.

use kube::Resource as _;
use kube::api::ListParams;
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};

use crate::kinds::{Key, Resource};

/// Which objects of a kind a list, watch or deletion covers.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub namespace: String,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Scope {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn namespace(namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..Self::default() }
    }

    pub fn object(key: &Key) -> Self {
        Self { fields: Some(format!("metadata.name={}", key.name)), ..Self::namespace(&key.namespace) }
    }

    pub fn labelled(self, selector: impl Into<String>) -> Self {
        Self { labels: Some(selector.into()), ..self }
    }

    pub(super) fn params(&self) -> ListParams {
        ListParams { label_selector: self.labels.clone(), field_selector: self.fields.clone(), ..Default::default() }
    }
}

/// Builds the requests for `resource` in `namespace`, or in the whole cluster if that is empty.
pub(super) fn requests(resource: Resource, namespace: &str) -> kube::core::Request {
    let gvk = GroupVersionKind::gvk(resource.group(), resource.version(), resource.kind);
    let resource = ApiResource::from_gvk_with_plural(&gvk, resource.plural);
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    kube::core::Request::new(DynamicObject::url_path(&resource, namespace))
}
