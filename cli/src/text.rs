//! Numbers and names, for people.

/// `2408448 B (2.30 MiB)`.
pub fn bytes(bytes: usize) -> String {
    if bytes < 1024 { format!("{bytes} B") } else { format!("{bytes} B ({})", rounded(bytes)) }
}

/// `2.30 MiB`, or `2 MiB` if that is exact.
pub fn rounded(bytes: usize) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.checked_ilog(1024).unwrap_or(0);
    let (scale, unit) = (1024_usize.pow(power), UNITS[power as usize]);
    let decimals = if bytes.is_multiple_of(scale) { 0 } else { 2 };
    format!("{:.decimals$} {unit}", bytes as f64 / scale as f64)
}

pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` with the characters that a terminal would obey, or XML would refuse, spelled out.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                printable.extend(c.escape_unicode());
            }
            _ if c.is_control() => printable.extend(c.escape_default()),
            _ => printable.push(c),
        }
    }
    printable
}
