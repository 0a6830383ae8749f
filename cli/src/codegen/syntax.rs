//! Tensors, ids and lists, as Rust and C spell them.

use std::collections::HashSet;

use vtcm::plan::Tensor;

use crate::model::Model;

pub fn constructor(tensor: &Tensor) -> String {
    let mut source = format!("vtcm::plan::Tensor::new({:?}, {})", tensor.steps(), tensor.size());
    let mut built = Tensor::new(tensor.steps(), tensor.size());
    if built.align() != tensor.align() {
        built = built.align_to(tensor.align());
        source += &format!(".align_to({})", tensor.align());
    }
    if built.footprint() != tensor.footprint() {
        source += &format!(".pad_to({})", tensor.footprint());
    }
    if let Some(donor) = tensor.donor() {
        source += &format!(".in_place_of({donor})");
    }
    source + &tensor.pin().map_or(String::new(), |pin| format!(".pin_at({pin})"))
}

pub fn lines<T>(items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
    items.into_iter().map(|item| line(item) + "\n").collect()
}

/// Octal escapes have a fixed length, and `?` could start a trigraph.
pub fn c_string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// An identifier for each row's id.
pub fn symbols(model: &Model) -> Vec<String> {
    identifiers(model.trace().rows().iter().map(|row| &row.id[..]))
}

/// A distinct upper-case identifier for each name. One that is taken gets its index added.
pub fn identifiers<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let plain: Vec<_> = names.map(identifier).collect();
    let (reserved, mut taken): (HashSet<_>, _) = (plain.iter().collect(), HashSet::new());
    let distinct = |(index, plain): (usize, &String)| {
        let mut symbol = plain.clone();
        while (symbol != *plain && reserved.contains(&symbol)) || !taken.insert(symbol.clone()) {
            symbol += &format!("_{index}");
        }
        symbol
    };
    plain.iter().enumerate().map(distinct).collect()
}

fn identifier(id: &str) -> String {
    let words = id.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_uppercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("T{name}") }
}
