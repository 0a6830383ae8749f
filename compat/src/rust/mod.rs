//! The facts of the Rust library, for each of its features.

mod api;
mod signature;
mod structure;
#[cfg(test)]
mod tests;

use anyhow::Result;
use vtcm_qemu::features::Features;

pub use self::api::{Api, Entry};
pub use self::signature::{owner, text};
use crate::facts::Facts;
use crate::project::Project;

pub fn facts(project: &Project) -> Result<Facts> {
    let features = Features::of_library(&project.root)?;
    let mut facts = facts_of(&Api::of_library(project, "")?);
    for feature in features.names() {
        facts.add(format!("feature {feature}"));
        for enabled in features.enabled_by(feature) {
            facts.add(format!("feature {feature} enables {enabled}"));
        }
        facts.add_configuration(feature, facts_of(&Api::of_library(project, feature)?));
    }
    Ok(facts)
}

pub fn facts_of(api: &Api) -> Facts {
    let mut facts = Facts::default();
    for entry in api.entries() {
        signature::add(&mut facts, &entry);
        if let Some(path) = entry.path() {
            structure::add(&mut facts, api, &path, entry.item);
        }
    }
    for (path, same_as) in api.synonyms() {
        facts.add_synonym(path, same_as);
    }
    facts
}
