//! The webhook of bindings. OCM's controllers keep writing their groups back, and this turns that into no change.

use crate::admission::review::{Admit, AdmitError, Admitted, Review};
use crate::integrations::ocm::former_holders::reader::AccessReader;
use crate::kinds::rbac::Binding;
use crate::runtime::cache::Read;

pub struct BindingWebhook {
    pub access: AccessReader,
}

impl<K: Binding> Admit<K> for BindingWebhook {
    async fn mutate(&self, review: &Review<K>) -> Result<Admitted, AdmitError> {
        let sent = review.object.subjects();
        let confined = self.access.confine(&review.namespace, sent, Read::Live).await?;
        Ok(Admitted { subjects: (confined != sent).then_some(confined), ..Admitted::default() })
    }
}
