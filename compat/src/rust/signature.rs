//! States an item's signature, whatever its generic parameters are called.

use std::ops::Range;

use public_api::tokens::Token;
use rustdoc_types::{Impl, ItemEnum};

use super::Entry;
use crate::facts::Facts;

const GUARDED_AUTO_TRAITS: [&str; 4] = ["Send", "Sync", "Unpin", "UnwindSafe"];

pub fn add(facts: &mut Facts, entry: &Entry) {
    let (header, member) = match (&entry.item.inner, &entry.parent) {
        (ItemEnum::Impl(block), _) if !is_guarded(block) => return,
        (ItemEnum::Impl(_), _) => (&entry.tokens[..], Vec::new()),
        // The trait fixes the signature.
        (ItemEnum::Function(_), Some(parent)) if parent.block.trait_.is_some() => return,
        (_, Some(parent)) => (&parent.header[..], without_owner(entry)),
        (_, None) => (&[][..], entry.tokens.clone()),
    };
    // An item may gain `const` or a `repr`, so it is stated with and without them.
    let is_gain = |token: &Token| match token {
        Token::Annotation(_) => true,
        Token::Qualifier(word) => word == "const",
        _ => false,
    };
    let (prefix, rest) = member.split_at(kind_index(&member));
    let plain = prefix.iter().filter(|token| !is_gain(token)).chain(rest);
    facts.add(render(header, &Vec::from_iter(plain.copied())));
    facts.add(render(header, &member));
}

fn is_guarded(block: &Impl) -> bool {
    let Some(implemented) = &block.trait_ else { return false };
    let name = implemented.path.rsplit("::").next().unwrap_or_default();
    !block.is_negative && (!block.is_synthetic || GUARDED_AUTO_TRAITS.contains(&name))
}

/// Turns `pub fn vtcm::Pool<'a>::alloc(..)` into `pub fn alloc(..)`.
fn without_owner<'a>(member: &Entry<'a>) -> Vec<&'a Token> {
    let owner = owner_range(member);
    [&member.tokens[..owner.start], &member.tokens[owner.end + 1..]].concat()
}

/// The type that a member of an `impl` belongs to.
pub fn owner(member: &Entry) -> String {
    text(&member.tokens[owner_range(member)])
}

/// It lies between `fn `, `const ` or `type `, and `::name`.
fn owner_range(member: &Entry) -> Range<usize> {
    let (tokens, name) = (&member.tokens, member.item.name.as_deref().unwrap_or_default());
    let text = |index: usize| tokens.get(index).map_or("", |token| token.text());
    let precedes_name =
        |&at: &usize| text(at) == "::" && text(at + 1) == name && text(at + 2) != "::";
    let end = (0..tokens.len()).find(precedes_name).expect("a member's path ends in its name");
    kind_index(tokens) + 2..end
}

/// Where `fn`, `struct` or the like is. A field or variant has none, and gives 0.
fn kind_index(tokens: &[&Token]) -> usize {
    tokens.iter().position(|token| matches!(token, Token::Kind(_))).unwrap_or(0)
}

pub fn text(tokens: &[&Token]) -> String {
    tokens.iter().map(|token| token.text()).collect()
}

/// Names generic parameters in the order in which they appear.
fn render(header: &[&Token], member: &[&Token]) -> String {
    let uses = |token: &Token| header.iter().chain(member).filter(|used| **used == token).count();
    let (mut lifetimes, mut types) = (Vec::new(), Vec::new());
    let mut spell = |token: &&Token| match token {
        Token::Lifetime(name) if name == "'static" || name == "'_" => name.clone(),
        Token::Lifetime(_) if header.contains(token) && uses(token) == 1 => "'_".to_owned(),
        Token::Lifetime(name) => format!("'{}", char::from(b'a' + number(&mut lifetimes, name))),
        Token::Generic(name) if name != "Self" => format!("T{}", number(&mut types, name)),
        // `structure` states what is exhaustive.
        Token::Annotation(text) if text == "#[non_exhaustive]" => String::new(),
        _ => token.text().to_owned(),
    };
    let header: String = header.iter().map(&mut spell).collect();
    let member: String = member.iter().map(&mut spell).collect();
    let separator = if header.is_empty() || member.is_empty() { "" } else { " | " };
    let line = format!("{header}{separator}{member}").replace("&'_ ", "&");
    Vec::from_iter(line.split_whitespace()).join(" ")
}

fn number(seen: &mut Vec<String>, name: &str) -> u8 {
    let index = seen.iter().position(|known| known == name).unwrap_or_else(|| {
        seen.push(name.to_owned());
        seen.len() - 1
    });
    index.try_into().expect("a signature has few parameters")
}
