//! Whole numbers and sizes, as people write them.

const UNITS: [(&str, u32); 7] =
    [("kib", 10), ("mib", 20), ("gib", 30), ("k", 10), ("m", 20), ("g", 30), ("b", 0)];
/// Digit separators that no locale uses as a decimal mark.
const GROUP_MARKS: [char; 6] = ['_', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];
const MINUS_SIGNS: [char; 2] = ['-', '\u{2212}'];
const NOT_WHOLE: &str = "is not a whole number";
const TOO_LARGE: &str = "is too large: it overflows a signed 64-bit integer";

/// Parses a count of bytes such as `4096`, `0x1000`, `256K` or `4MiB`. Units are powers of 1024.
///
/// # Errors
/// A message that quotes the text, if it is negative, fractional, ambiguous or above `i64::MAX`.
pub fn parse_size(text: &str) -> Result<u64, String> {
    size(text.trim()).map_err(|cause| format!("{text:?} {cause}"))
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_lowercase();
    if text.starts_with("0x") {
        return integer(&text);
    }
    if ["kb", "mb", "gb"].iter().any(|unit| text.ends_with(unit)) {
        return Err("is ambiguous: write KiB, MiB or GiB for powers of 1024, or plain bytes");
    }
    let (digits, shift) = UNITS
        .iter()
        .find_map(|&(unit, shift)| Some((text.strip_suffix(unit)?.trim_end(), shift)))
        .unwrap_or((&text, 0));
    in_range(integer(digits)?.checked_mul(1 << shift))
}

pub fn integer(text: &str) -> Result<u64, &'static str> {
    if let Some(hex) = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
        && !hex.is_empty()
        && hex.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        return in_range(u64::from_str_radix(hex, 16).ok());
    }
    let unsigned = text.strip_prefix('+').unwrap_or(text);
    let whole = without_zero_fraction(unsigned);
    if is_digits(whole) {
        in_range(whole.parse().ok())
    } else if is_grouped(whole, &GROUP_MARKS) {
        in_range(whole.replace(GROUP_MARKS, "").parse().ok())
    } else {
        scientific(unsigned).unwrap_or_else(|| Err(why_not(text)))
    }
}

pub fn is_minus_one(text: &str) -> bool {
    text.strip_prefix(MINUS_SIGNS).is_some_and(|rest| integer(rest) == Ok(1))
}

/// Reads NumPy's `3.072000e+03`, which has every digit down to the units. A spreadsheet's `8E+03`
/// may have been rounded. `None` if `text` is not in scientific notation.
fn scientific(text: &str) -> Option<Result<u64, &'static str>> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let digits = Some(format!("{whole}{fraction}")).filter(|digits| is_digits(digits))?;
    let point = whole.len().saturating_add_signed(exponent.parse().ok()?);
    Some(match digits.split_at_checked(point) {
        None => Err("is in scientific notation, which may have lost digits: write all the digits"),
        Some((_, fraction)) if fraction.bytes().any(|byte| byte != b'0') => Err(NOT_WHOLE),
        Some(("", _)) => Ok(0),
        Some((whole, _)) => in_range(whole.parse().ok()),
    })
}

/// Data frames write `8000.0`. Three zeros are left alone, as `8.000` may mean eight thousand.
fn without_zero_fraction(text: &str) -> &str {
    match text.rsplit_once(['.', ',']) {
        Some((whole, zeros))
            if zeros.bytes().all(|byte| byte == b'0') && !is_grouped(text, &['.', ',']) =>
        {
            whole
        }
        _ => text,
    }
}

fn why_not(text: &str) -> &'static str {
    if text.strip_prefix(MINUS_SIGNS).is_some_and(|rest| rest.starts_with(char::is_numeric)) {
        "is negative"
    } else if is_grouped(text, &['.', ',']) {
        "is ambiguous, as the mark may be a decimal point or a thousands separator: write digits alone"
    } else {
        NOT_WHOLE
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_grouped(text: &str, marks: &[char]) -> bool {
    text.split_once(marks).is_some_and(|(first, rest)| {
        is_digits(first)
            && first.len() <= 3
            && rest.split(marks).all(|group| is_digits(group) && group.len() == 3)
    })
}

fn in_range(value: Option<u64>) -> Result<u64, &'static str> {
    value.filter(|&value| i64::try_from(value).is_ok()).ok_or(TOO_LARGE)
}
