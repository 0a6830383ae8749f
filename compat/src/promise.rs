//! Which lines of a record may break: those whose item the release's pages do not name, and those
//! whose upgrade step is in the changelog.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::Part;

/// An item's name, after those of its modules, type or command.
type Path<'a> = Vec<&'a str>;

/// What becomes of a line that no longer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Breaks,
    NeverShown,
    HasUpgradeStep,
}

pub struct Promise<'a> {
    /// The words in the code of the release's pages.
    pub shown: BTreeSet<&'a str>,
    /// The items that have an upgrade step.
    pub upgraded: Vec<Path<'a>>,
}

impl Promise<'_> {
    /// Judges each of the `broken` lines of a part's `record`.
    pub fn judge(&self, part: Part, record: &str, broken: &[&str]) -> Vec<Verdict> {
        let reachable = self.reachable_types(part, record);
        // A step for a type that is gone also covers the signatures that had it.
        let declarations = broken.iter().filter(|line| declares_type(line));
        let gone = Vec::from_iter(declarations.flat_map(|line| subjects(part, line)));
        let verdict = |line: &&str| {
            let mut items = subjects(part, line);
            items.extend(rust_paths(line).filter(|path| gone.contains(path)));
            if !self.is_shown(part, line, &reachable) {
                Verdict::NeverShown
            } else if items.iter().any(|item| self.has_step(item, lists_members(line))) {
                Verdict::HasUpgradeStep
            } else {
                Verdict::Breaks
            }
        };
        broken.iter().map(verdict).collect()
    }

    /// The Rust types in the signatures of shown items. A program can use them without their names.
    fn reachable_types<'r>(&self, part: Part, record: &'r str) -> BTreeSet<Path<'r>> {
        let mut reachable = BTreeSet::new();
        loop {
            let shown = record.lines().filter(|line| self.is_shown(part, line, &reachable));
            let found = BTreeSet::from_iter(shown.flat_map(rust_paths));
            if found.len() == reachable.len() {
                return reachable;
            }
            reachable = found;
        }
    }

    fn is_shown(&self, part: Part, line: &str, reachable: &BTreeSet<Path<'_>>) -> bool {
        let is_named = |name: &&str| self.shown.contains(name);
        let is_shown = |item: &Path<'_>| match part {
            // The headers name all that they declare.
            Part::C => true,
            Part::Flags | Part::Json => item.last().is_some_and(is_named),
            // A member counts only if its type does, as many types have a `new` or a `len`.
            Part::Rust => {
                let start = item.iter().position(|name| name.starts_with(char::is_uppercase));
                (start.unwrap_or(item.len() - 1)..item.len())
                    .all(|at| is_named(&item[at]) || reachable.contains(&item[..=at]))
            }
        };
        subjects(part, line).iter().all(is_shown)
    }

    /// A step covers its item and the item's members. If `or_member`, so does a member's step.
    fn has_step(&self, item: &[&str], or_member: bool) -> bool {
        self.upgraded.iter().any(|step| {
            let owner = &step[..step.len() - 1];
            // Many types have a `run`, so a member's name alone is no step for it.
            let is_type = |name: &&str| name.starts_with(char::is_uppercase);
            let is_ambiguous = !step.iter().any(is_type)
                && item[..item.len() - 1].iter().any(is_type)
                && item.ends_with(step);
            !is_ambiguous && item.windows(step.len()).any(|names| names == step)
                || (or_member && !owner.is_empty() && item.ends_with(owner))
        })
    }
}

fn without_configuration(line: &str) -> &str {
    line.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(line, |(_, fact)| fact)
}

fn declares_type(line: &str) -> bool {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\bpub (unsafe )?(struct|enum|trait|type) vtcm::").unwrap());
    DECLARATION.is_match(line)
}

/// Whether the line states all of an item's fields, variants or requirements.
fn lists_members(line: &str) -> bool {
    [" is exactly ", " requires only: ", " [sizeof="].iter().any(|phrase| line.contains(phrase))
}

fn rust_paths(text: &str) -> impl Iterator<Item = Path<'_>> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bvtcm(::\w+)+").unwrap());
    PATH.find_iter(text).map(|found| found.as_str().split("::").collect())
}

/// The items that a line is about. A trait's implementation is about both the trait and the type.
pub fn subjects(part: Part, line: &str) -> Vec<Path<'_>> {
    let line = without_configuration(line);
    match part {
        Part::Rust => rust_subjects(line),
        Part::C => {
            let name = names(line).find(|name| name.to_lowercase().starts_with("vtcm_"));
            Vec::from_iter(name.map(|name| vec![name]))
        }
        Part::Flags => {
            let ends = ["VALUE", "argument", "requires", "is", "accepts", "defaults"];
            let mut flag = Vec::from_iter(line.split(' ').take_while(|word| !ends.contains(word)));
            let spelling = line.split_once(" accepts ").or(line.split_once(" is also "));
            flag.extend(spelling.map(|(_, spelling)| spelling));
            vec![flag]
        }
        Part::Json => {
            let (run, fact) = line.split_once("): ").unwrap_or((line, ""));
            let command = run.split(' ').take_while(|word| !word.starts_with(['-', '(']));
            vec![command.chain(names(fact.split(' ').next().unwrap_or_default())).collect()]
        }
    }
}

fn rust_subjects(line: &str) -> Vec<Path<'_>> {
    static MEMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(?:fn|const|type) (\w+)[<(:]").unwrap());
    if let Some(feature) = line.strip_prefix("feature ") {
        return vec![feature.split(' ').take(1).collect()];
    }
    let Some(block) = line.strip_prefix("impl") else { return rust_paths(line).take(1).collect() };
    let (header, member) = block.split_once(" | ").unwrap_or((block, ""));
    let header = after_generics(header.split(" where ").next().unwrap_or(header));
    if header.contains(" for ") {
        return rust_paths(header).collect();
    }
    let member = MEMBER.captures(member).and_then(|found| Some(found.get(1)?.as_str()));
    rust_paths(header).take(1).map(|owner| owner.into_iter().chain(member).collect()).collect()
}

/// Skips the `<T: Bound>` of an `impl`, which ends at the first space outside angle brackets.
fn after_generics(header: &str) -> &str {
    let is_outside = |&at: &usize| {
        let before = header[..at].replace("->", "");
        before.matches('<').count() == before.matches('>').count()
    };
    &header[header.match_indices(' ').map(|(at, _)| at).find(is_outside).unwrap_or(0)..]
}

/// Identifiers and flags.
fn names(text: &str) -> impl Iterator<Item = &str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"-*\w+(-[\w.]*\w)*").unwrap());
    NAME.find_iter(text).map(|found| found.as_str())
}

/// The code blocks and code spans of Markdown.
fn code(markdown: &str) -> impl Iterator<Item = &str> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)```.*?```|`[^`]+`").unwrap());
    CODE.find_iter(markdown).map(|found| found.as_str())
}

/// The names that a page shows as code.
pub fn shown_in(page: &str) -> impl Iterator<Item = &str> {
    code(page).flat_map(names)
}

/// The items in the first column of the table under the changelog's heading `### From RELEASE`.
pub fn upgraded<'a>(changelog: &'a str, release: &str) -> Vec<Path<'a>> {
    let heading = format!("### From {release}");
    let section = changelog.lines().skip_while(|line| line.trim_end() != heading).skip(1);
    let rows = section.take_while(|line| !line.starts_with('#')).filter_map(|line| {
        let (items, step) = line.strip_prefix('|')?.split_once('|')?;
        step.contains(char::is_alphanumeric).then_some(items)
    });
    let items = rows.flat_map(code).map(|item| Vec::from_iter(names(item)));
    items.filter(|item| !item.is_empty()).collect()
}

#[cfg(test)]
mod tests;
