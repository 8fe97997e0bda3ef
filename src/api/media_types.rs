//! The Accept header, by which a client asks for a Table or for aggregated discovery.

use http::{HeaderMap, header};

/// Whether one of the accepted media types has all of these parameters.
pub fn accepts(headers: &HeaderMap, parameters: &[&str]) -> bool {
    let values = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let mut media_types = values.flat_map(|value| value.split(','));
    media_types.any(|media_type| parameters.iter().all(|wanted| has_parameter(media_type, wanted)))
}

fn has_parameter(media_type: &str, wanted: &str) -> bool {
    media_type.split(';').any(|parameter| parameter.trim() == wanted)
}
