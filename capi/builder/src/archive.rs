//! Writes a static library in GNU's format. The host's `ar` may not know the target's objects.

const MAGIC: &[u8] = b"!<arch>\n";
const MEMBER_HEADER_BYTES: usize = 60;

/// A library with an index that says that `object` defines `symbols`.
pub fn of_one_object(object: &[u8], symbols: &[&str]) -> Vec<u8> {
    let names: Vec<_> = symbols.iter().flat_map(|name| name.bytes().chain([0])).collect();
    let index_bytes = (4 + 4 * symbols.len() + names.len()).next_multiple_of(2);
    let object_offset = MAGIC.len() + MEMBER_HEADER_BYTES + index_bytes;
    let word = |number: usize| (number as u32).to_be_bytes().to_vec();
    let index = [word(symbols.len()), word(object_offset).repeat(symbols.len()), names].concat();
    [MAGIC, &member("/", &index), &member("vtcm.o/", object)].concat()
}

/// It has no date or owner, so equal objects give equal libraries.
fn member(name: &str, bytes: &[u8]) -> Vec<u8> {
    let header = format!("{name:<16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`\n", 0, 644, bytes.len());
    [header.as_bytes(), bytes, &b"\n"[..bytes.len() % 2]].concat()
}
