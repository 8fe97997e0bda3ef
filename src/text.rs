//! Makes text that a caller chose safe to show.

/// Escapes whatever could move a terminal's cursor, forge a line or reorder text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// At most `limit` bytes of `text`, with an ellipsis if some is missing.
pub fn clipped(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// For use inside a sentence.
pub fn quoted(text: &str) -> String {
    format!("{:?}", clipped(text, 160))
}

/// A number with its noun, such as "1 request" or "2 requests".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The end of a shell command that gets `text` on its standard input.
pub fn here_document(text: &str) -> anyhow::Result<String> {
    const END: &str = "END_OF_INVITATION";
    anyhow::ensure!(!text.contains(END), "the text for the member cannot contain {END}");
    Ok(format!("<<'{END}'\n{}\n{END}\n", text.trim_end()))
}

/// `word` as a shell reads it back.
pub fn shell_word(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/@=".contains(&byte));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_letters_kept() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}\"Zürich\""), "a\\u{1b}[2J\\n\\u{202e}\"Zürich\"");
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!(clipped("ééééé", 8), "éé...");
        assert_eq!(clipped("éééé", 8), "éééé");
    }
}
