//! Checks that the no-panic image names every public function of the `no_std` library.
//!
//! The image spells each function by its full path, so the compiler holds it to that very function.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;
use rustdoc_types::{Attribute, ItemEnum};
use vtcm_qemu::features::Features;

use crate::project::Project;
use crate::rust::{self, Api, Entry};

const LIST: &str = "qemu/firmware/src/bin/footprint/everything.rs";
/// Their code is mostly that of `core` or `defmt`, which can panic.
const EXEMPT_TRAITS: [&str; 2] = ["Debug", "defmt::Format"];

pub fn check(project: &Project) -> Result<()> {
    let api = Api::of_library(project, &Features::of_library(&project.root)?.no_std())?;
    let missing = missing(&api, &fs::read_to_string(project.root.join(LIST))?);
    ensure!(missing.is_empty(), "add these to {LIST}:\n{}", Vec::from_iter(missing).join("\n"));
    println!("{LIST} has every public function");
    Ok(())
}

/// A line of the list for each function that it lacks.
fn missing(api: &Api, list: &str) -> BTreeSet<String> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"//.*|(?s)/\*.*?\*/").unwrap());
    static CALL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(::<\w+>)?\(").unwrap());
    let facts = rust::facts_of(api);
    let list = facts.resolve(&COMMENT.replace_all(list, ""));
    let line_if_missing = |entry: Entry| {
        let path = path_in_list(&entry)?;
        let wanted = facts.resolve(&path);
        let mut following = list.split(&wanted).skip(1);
        // Keeping a function does not keep the methods of the iterator or the like that it returns.
        if returns_impl_trait(&entry) {
            let is_called = following.any(|rest| CALL.is_match(rest));
            (!is_called).then(|| format!("    |..| {path}(..); // and use what it returns"))
        } else {
            let is_named = following.any(|rest| rest.starts_with([';', '(', ':', ' ']));
            (!is_named).then(|| format!("    {path};"))
        }
    };
    api.entries().filter_map(line_if_missing).collect()
}

/// How the list must spell an entry, if it is a function with code written in the library.
fn path_in_list(entry: &Entry) -> Option<String> {
    let ItemEnum::Function(function) = &entry.item.inner else { return None };
    let Some(parent) = &entry.parent else { return entry.path().filter(|_| function.has_body) };
    // A trait's provided method is listed once, under the trait.
    if !parent.block.items.contains(&entry.item.id) {
        return None;
    }
    let name = entry.item.name.as_ref()?;
    let owner = without_lifetimes(&rust::owner(entry));
    let is_derived = parent.item.attrs.contains(&Attribute::AutomaticallyDerived);
    match implemented_trait(&rust::text(&parent.header)).as_deref() {
        None => Some(format!("{}::{name}", owner.replacen('<', "::<", 1))),
        Some("Drop") => Some(format!("drop::<{owner}>")),
        // An error's derived `Display` runs the library's format arguments.
        Some(implemented) if is_derived && implemented != "Display" => None,
        Some(implemented) if EXEMPT_TRAITS.contains(&implemented) => None,
        Some(implemented) => Some(format!("<{owner} as {implemented}>::{name}")),
    }
}

/// The trait in `impl<T> Trait for Type`.
fn implemented_trait(header: &str) -> Option<String> {
    let (before_type, _) = header.split_once(" for ")?;
    let generics = before_type.split_once("impl")?.1;
    let mut depth = 0;
    let ends_generics = |c: char| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && c == ' '
    };
    Some(without_lifetimes(generics.replace("->", "").split_once(ends_generics)?.1))
}

fn without_lifetimes(text: &str) -> String {
    static LIFETIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"'\w+,? ?").unwrap());
    LIFETIME.replace_all(text, "").replace("<>", "")
}

fn returns_impl_trait(entry: &Entry) -> bool {
    let ItemEnum::Function(function) = &entry.item.inner else { return false };
    // rustdoc has no visitor for types, and the `impl` may be nested at any depth.
    serde_json::json!(function.sig.output).to_string().contains(r#""impl_trait":"#)
}

#[cfg(test)]
mod tests {
    use crate::rust::Api;

    const LIBRARY: &str = "
        #[derive(Clone)] pub struct Pool<'a, L>(&'a L);
        impl<L> Pool<'_, L> {
            pub fn len(&self) {}
            pub fn len_of(&self) {}
            pub fn blocks(&self) -> Option<impl Iterator> { Some(0..1) }
        }
        impl<L> Drop for Pool<'_, L> { fn drop(&mut self) {} }
        pub struct Span;
        pub use Span as Bytes;
        impl Span { pub fn len(&self) {} }
        impl<'a, T: Copy> From<&'a [T]> for Span { fn from(_: &[T]) -> Self { Self } }
        impl From<u8> for Span { fn from(_: u8) -> Self { Self } }
        pub trait Lock { fn lock(&self); fn poll(&self) {} }
        impl Lock for Span { fn lock(&self) {} }
        pub fn load() {}
    ";
    const LIST: [&str; 10] = [
        "vtcm::Pool::<L>::len;",
        "vtcm::Pool::<L>::len_of;",
        "|pool| vtcm::Pool::<L>::blocks(pool).map(consume);",
        "drop::<vtcm::Pool<L>>;",
        "vtcm::Span::len;",
        "<vtcm::Span as From<&[T]>>::from;",
        "<vtcm::Span as From<u8>>::from;",
        "<vtcm::Span as vtcm::Lock>::lock;",
        "vtcm::Lock::poll;",
        "vtcm::load;",
    ];

    #[test]
    fn each_function_needs_its_own_line() {
        let (api, list) = (Api::of_source(LIBRARY), LIST.join("\n"));
        let missing = |list: &str| Vec::from_iter(super::missing(&api, list));
        assert_eq!(missing(&list), [""; 0]);
        for line in LIST {
            assert_eq!(missing(&list.replace(line, &format!("// {line}"))).len(), 1, "{line}");
        }
        assert_eq!(
            missing(&list.replace("vtcm::Pool::<L>::len;", "")),
            ["    vtcm::Pool::<L>::len;"]
        );
        assert_eq!(missing(&list.replace("(pool).map(consume)", "")).len(), 1);
    }
}
