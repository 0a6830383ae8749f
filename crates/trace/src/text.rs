//! From a file's bytes to its text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// The text with `\n` for every line ending, or the first line that is not text.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, u64> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let bytes = &bytes[mark..];
    // Decoding bad UTF-8 could triple its size, so it stops at the first bad byte.
    let valid = if encoding == UTF_8 { Encoding::utf8_valid_up_to(bytes) } else { bytes.len() };
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[..valid]);
    let text = unify_line_endings(text);
    let bad = text.find(|c| c == '\0' || (malformed && c == '\u{fffd}'));
    match bad.or((valid < bytes.len()).then_some(text.len())) {
        Some(bad) => Err(text[..bad].matches('\n').count() as u64 + 1),
        None => Ok(text),
    }
}

/// With one kind of line ending, lines are counted as an editor counts them.
fn unify_line_endings(text: Cow<'_, str>) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once('\r') else { return text };
    let mut unified = String::with_capacity(text.len());
    unified.push_str(first);
    for line in rest.split('\r') {
        unified.push('\n');
        unified.push_str(line.strip_prefix('\n').unwrap_or(line));
    }
    unified.into()
}

/// `cell` in quotes for a message, cut short if it is long.
pub fn quoted(cell: &str) -> String {
    const MOST_CHARS: usize = 200;
    match cell.char_indices().nth(MOST_CHARS) {
        Some((end, _)) => format!("{:?}...", &cell[..end]),
        None => format!("{cell:?}"),
    }
}
