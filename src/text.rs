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

/// Whether `character` shows as nothing, or looks like a space and is not one.
pub fn is_invisible(character: char) -> bool {
    // After a letter, so that an accent counts as printable.
    let after_a_letter = format!("a{character}");
    let is_unprintable = !character.is_ascii_graphic() && after_a_letter.escape_debug().to_string() != after_a_letter;
    let is_filler = matches!(character, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}');
    let is_variation_selector = matches!(character, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    is_unprintable || is_filler || is_variation_selector
}

/// At most `limit` bytes of `text`, with an ellipsis if some is missing.
pub fn clipped(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// `text` clipped, escaped and in quotes, for use inside a sentence.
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

/// Quotes `word`, if need be, so that a shell reads it back unchanged.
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
    fn only_what_cannot_be_seen_is_invisible() {
        assert!("\u{200b}\u{200d}\u{feff}\u{a0}\u{ad}\u{202e}\u{3000}\u{3164}\u{fe0f}".chars().all(is_invisible));
        assert!(!"Köln 7's e\u{301} 東京 ที่".contains(is_invisible));
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!(clipped("ééééé", 8), "éé...");
        assert_eq!(clipped("éééé", 8), "éééé");
    }
}
