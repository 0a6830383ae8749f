//! What is true of an interface, and whether a release's record still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Separates a subject from what its users must supply. That list may shrink, and must not grow.
const REQUIRES: &str = " requires only: ";

/// Statements that an addition to the interface leaves true.
#[derive(Default)]
pub struct Facts {
    lines: BTreeSet<String>,
    /// These follow from `lines`, so a record leaves them out.
    implied: BTreeSet<String>,
    /// Maps the other paths of a Rust item that has several to one of them.
    synonyms: BTreeMap<String, String>,
}

impl Facts {
    pub fn add(&mut self, fact: String) {
        self.lines.insert(fact);
    }

    /// States what follows from the other facts, and so is left out of a record.
    pub fn imply(&mut self, fact: String) {
        self.implied.insert(fact);
    }

    /// States everything that a user of `subject` must supply.
    pub fn add_requirements(&mut self, subject: &str, required: &BTreeSet<String>) {
        let list = Vec::from_iter(required.iter().map(String::as_str)).join(", ");
        self.add(format!("{subject}{REQUIRES}[{list}]"));
    }

    pub fn add_synonym(&mut self, path: &str, same_as: &str) {
        self.synonyms.insert(path.to_owned(), same_as.to_owned());
    }

    /// Adds the facts of an optional configuration, such as a feature, under its name.
    pub fn add_configuration(&mut self, name: &str, facts: Self) {
        for fact in facts.lines {
            let is_new = !self.lines.contains(&fact);
            let set = if is_new { &mut self.lines } else { &mut self.implied };
            set.insert(format!("[{name}] {fact}"));
        }
        self.implied.extend(facts.implied.iter().map(|fact| format!("[{name}] {fact}")));
        self.synonyms.extend(facts.synonyms);
    }

    /// The lines of a record that no longer hold.
    pub fn broken<'a>(&self, record: &'a str) -> Vec<&'a str> {
        let known: BTreeSet<_> =
            self.lines.iter().chain(&self.implied).map(|fact| self.resolve(fact)).collect();
        let requirements: BTreeMap<_, _> =
            known.iter().filter_map(|fact| parse_requirements(fact)).collect();
        let holds = |fact: &str| match parse_requirements(fact) {
            Some((subject, before)) => {
                requirements.get(subject).is_some_and(|now| now.is_subset(&before))
            }
            None => known.contains(fact),
        };
        record.lines().filter(|fact| !holds(&self.resolve(fact))).collect()
    }

    /// Spells each item in `text` by the same one of its paths.
    pub fn resolve(&self, text: &str) -> String {
        static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bvtcm(::\w+)+").unwrap());
        let resolve_path = |found: &Captures| {
            let mut path = String::new();
            for segment in found[0].split("::") {
                path = if path.is_empty() { segment.into() } else { format!("{path}::{segment}") };
                path = self.synonyms.get(&path).cloned().unwrap_or(path);
            }
            path
        };
        PATH.replace_all(text, resolve_path).into_owned()
    }
}

fn parse_requirements(fact: &str) -> Option<(&str, BTreeSet<&str>)> {
    let (subject, list) = fact.split_once(REQUIRES)?;
    let names = list.trim_matches(['[', ']']).split(", ");
    Some((subject, names.filter(|name| !name.is_empty()).collect()))
}

/// The record of a release.
impl fmt::Display for Facts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|fact| writeln!(formatter, "{fact}"))
    }
}

/// Checks how a guard judges edits to a small interface.
#[cfg(test)]
pub struct Edits<F> {
    source: &'static str,
    record: String,
    list: F,
}

#[cfg(test)]
impl<F: Fn(&str) -> Facts> Edits<F> {
    pub fn of(source: &'static str, list: F) -> Self {
        Self { source, record: list(source).to_string(), list }
    }

    #[track_caller]
    fn broken_by(&self, old: &str, new: &str) -> Vec<&str> {
        assert!(self.source.contains(old), "the source has no {old:?}");
        (self.list)(&self.source.replace(old, new)).broken(&self.record)
    }

    #[track_caller]
    pub fn allows(&self, old: &str, new: &str) {
        assert_eq!(self.broken_by(old, new), [""; 0]);
    }

    /// The edit must break a fact that has `culprit` in it.
    #[track_caller]
    pub fn refuses(&self, old: &str, new: &str, culprit: &str) {
        let broken = self.broken_by(old, new);
        assert!(broken.iter().any(|fact| fact.contains(culprit)), "it broke only {broken:#?}");
    }
}

#[cfg(test)]
mod tests {
    use super::{Edits, Facts};

    #[test]
    fn a_fact_may_leave_a_configuration_but_not_enter_one() {
        let facts_of = |words: &str| Facts {
            lines: words.split(' ').map(Into::into).collect(),
            ..Facts::default()
        };
        let edits = Edits::of("a b|a b c", |source| {
            let (plain, with_feature) = source.split_once('|').unwrap();
            let mut facts = facts_of(plain);
            facts.add_configuration("feature", facts_of(with_feature));
            facts
        });
        edits.allows("b|", "b c|");
        edits.refuses(" b|", "|", "b");
        edits.refuses(" c", "", "[feature] c");
    }
}
