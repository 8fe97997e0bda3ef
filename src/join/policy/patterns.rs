//! The patterns in a policy's lists.

/// The limits on a list of patterns, as in the CRD.
const MAX_PATTERNS: usize = 1000;
const MAX_PATTERN_CHARACTERS: usize = 512;

pub(super) fn any_glob(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, text))
}

/// Whether `pattern` matches `text`, in linear time. `*` stands for any run of characters, and is the only wildcard.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(text) = text.strip_prefix(prefix) else { return false };
    let Some(mut text) = text.strip_suffix(suffix) else { return false };
    // The first match of each part leaves the most text for the others.
    for part in middle.split('*').filter(|part| !part.is_empty()) {
        let Some((_, after)) = text.split_once(part) else { return false };
        text = after;
    }
    true
}

pub(super) fn problem_with(patterns: &[String]) -> Option<String> {
    if patterns.len() > MAX_PATTERNS {
        return Some(format!("it has {} patterns; the limit is {MAX_PATTERNS}", patterns.len()));
    }
    if patterns.iter().any(String::is_empty) {
        return Some("an empty pattern matches nothing".into());
    }
    if patterns.iter().any(|pattern| pattern.chars().nth(MAX_PATTERN_CHARACTERS).is_some()) {
        return Some(format!("a pattern may have at most {MAX_PATTERN_CHARACTERS} characters"));
    }
    None
}
