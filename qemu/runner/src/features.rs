//! The library's features, read from its manifest so that no check has to list them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::cargo;

/// Each feature with what it turns on.
#[derive(Debug)]
pub struct Features(BTreeMap<String, Vec<String>>);

impl Features {
    /// Takes the root of a copy of the project.
    pub fn of_library(root: &Path) -> Result<Self> {
        let mut cargo = cargo::host("metadata");
        let output = cargo.current_dir(root).args(["--no-deps", "--format-version=1"]).output()?;
        let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let library = packages.find(|package| package["name"] == "vtcm");
        let table = &library.context("cargo metadata does not list vtcm")?["features"];
        Ok(Self(serde_json::from_value(table.clone())?))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The other features that this one turns on, directly or not.
    pub fn enabled_by(&self, feature: &str) -> Vec<&str> {
        let direct = self.0[feature].iter().filter(|name| self.0.contains_key(*name));
        direct.flat_map(|name| [vec![name.as_str()], self.enabled_by(name)].concat()).collect()
    }

    /// The features that need no `std`, as the argument of `--features`.
    pub fn no_std(&self) -> String {
        let needs_std = |name: &str| name == "std" || self.enabled_by(name).contains(&"std");
        Vec::from_iter(self.names().filter(|name| !needs_std(name))).join(",")
    }
}
