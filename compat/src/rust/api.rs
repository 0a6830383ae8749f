//! Lists a crate's public items from rustdoc's JSON, with no trace of its private modules.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use public_api::PublicItem;
use public_api::tokens::Token;
use rustdoc_types::{
    Crate, FORMAT_VERSION, GenericParamDefKind, Generics, Id, Impl, Item, ItemEnum, Struct,
    StructKind, Type, WherePredicate,
};
use vtcm_qemu::cargo;

use crate::project::{Project, stdout};

const JSON_FLAGS: [&str; 2] = ["-Zunstable-options", "--output-format=json"];

pub struct Api {
    docs: Crate,
    items: Vec<PublicItem>,
    /// Every public path of each item that is not in an `impl`.
    paths: HashMap<Id, BTreeSet<String>>,
}

/// A public item, under one of its paths.
pub struct Entry<'a> {
    pub item: &'a Item,
    pub tokens: Vec<&'a Token>,
    /// The `impl` that it is a member of.
    pub parent: Option<Parent<'a>>,
}

pub struct Parent<'a> {
    pub item: &'a Item,
    pub block: &'a Impl,
    pub header: Vec<&'a Token>,
}

impl Api {
    /// Takes the features with commas between them.
    pub fn of_library(project: &Project, features: &str) -> Result<Self> {
        // `RUSTC_BOOTSTRAP` makes cargo rebuild some dependencies. The images' builds set it too.
        let target_dir = cargo::releases().target_dir;
        let json = target_dir.join("doc/vtcm.json");
        _ = fs::remove_file(&json);
        let mut rustdoc = project.cargo("rustdoc");
        rustdoc.env("RUSTC_BOOTSTRAP", "1").arg("--release").arg("--target-dir").arg(target_dir);
        rustdoc.args(["--package", "vtcm", "--no-default-features", "--features", features]);
        stdout(rustdoc.args(["--", "--cap-lints=allow"]).args(JSON_FLAGS))?;
        Self::read(&json)
    }

    #[cfg(test)]
    pub fn of_source(source: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("vtcm.rs"), source).unwrap();
        let mut rustdoc = std::process::Command::new("rustdoc");
        rustdoc.current_dir(&directory).env("RUSTC_BOOTSTRAP", "1").args(JSON_FLAGS);
        stdout(rustdoc.args(["vtcm.rs", "--edition=2024", "--crate-type=lib"])).unwrap();
        Self::read(&directory.path().join("doc/vtcm.json")).unwrap()
    }

    fn read(json: &Path) -> Result<Self> {
        let value: serde_json::Value = serde_json::from_slice(&fs::read(json)?)?;
        ensure!(
            value["format_version"] == FORMAT_VERSION,
            "rustdoc wrote format {} and this tool reads {FORMAT_VERSION}: see compat/Cargo.toml",
            value["format_version"]
        );
        let mut docs = serde_json::from_value(value)?;
        remove_incidental_detail(&mut docs);
        // `public_api` reads only files.
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, serde_json::to_vec(&docs)?)?;
        let builder = public_api::Builder::from_rustdoc_json(file.path());
        let items = builder.omit_blanket_impls(true).build()?.into_items().collect();

        let mut api = Self { docs, items, paths: HashMap::new() };
        let named = api.entries().filter_map(|entry| Some((entry.item.id, entry.path()?)));
        for (id, path) in Vec::from_iter(named) {
            api.paths.entry(id).or_default().insert(path);
        }
        Ok(api)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let listed: HashMap<_, _> = self.items.iter().map(|item| (item.id(), item)).collect();
        let parent = move |id: Id| {
            let item = self.item(id)?;
            let ItemEnum::Impl(block) = &item.inner else { return None };
            Some(Parent { item, block, header: listed.get(&id)?.tokens().collect() })
        };
        self.items.iter().filter_map(move |listed| {
            let parent = listed.parent_id().and_then(&parent);
            Some(Entry { item: self.item(listed.id())?, tokens: listed.tokens().collect(), parent })
        })
    }

    pub fn item(&self, id: Id) -> Option<&Item> {
        self.docs.index.get(&id)
    }

    /// What to call an item of this or another crate. A private item has no name.
    pub fn name(&self, id: Id) -> Option<String> {
        let foreign = self.docs.paths.get(&id).filter(|summary| summary.crate_id != 0);
        let public = self.paths.get(&id).and_then(|paths| paths.first().cloned());
        public.or(foreign.map(|summary| summary.path.join("::")))
    }

    /// Pairs each further path of an item with its first.
    pub fn synonyms(&self) -> impl Iterator<Item = (&String, &String)> {
        let paths = self.paths.values();
        paths.flat_map(|paths| paths.iter().skip(1).zip(paths.first().into_iter().cycle()))
    }
}

impl Entry<'_> {
    /// The item's path, unless it is an `impl` or in one.
    pub fn path(&self) -> Option<String> {
        if self.parent.is_some() || matches!(self.item.inner, ItemEnum::Impl(_)) {
            return None;
        }
        let start = self.tokens.iter().position(|token| token.text() == "vtcm")?;
        let is_in_path = |token: &&&Token| match token {
            Token::Identifier(_) | Token::Type(_) | Token::Function(_) => true,
            _ => token.text() == "::",
        };
        Some(self.tokens[start..].iter().take_while(is_in_path).map(|token| token.text()).collect())
    }
}

/// Removes what can change with no effect on users.
fn remove_incidental_detail(docs: &mut Crate) {
    // These paths go through private modules. They are printed for items with no public path here.
    for summary in docs.paths.values_mut() {
        summary.path = match &summary.path[..] {
            _ if summary.crate_id == 0 => vec!["Private".to_owned()],
            [krate, .., name] if ["core", "alloc", "std"].contains(&krate.as_str()) => {
                vec![name.clone()]
            }
            [krate, .., name] => vec![krate.clone(), name.clone()],
            _ => continue,
        };
    }
    for item in docs.index.values_mut() {
        match &mut item.inner {
            ItemEnum::Impl(block) => simplify_generics(block),
            // With no public field, a tuple struct is like any other.
            ItemEnum::Struct(Struct { kind, .. }) if is_private_tuple(kind) => {
                *kind = StructKind::Plain { fields: Vec::new(), has_stripped_fields: true };
            }
            _ => {}
        }
    }
}

fn is_private_tuple(kind: &StructKind) -> bool {
    let StructKind::Tuple(fields) = kind else { return false };
    !fields.is_empty() && fields.iter().all(Option::is_none)
}

fn simplify_generics(block: &mut Impl) {
    let Generics { params, where_predicates } = &mut block.generics;
    // `impl<'a> View<'a>` says no more than `impl View<'a>`.
    let unbounded = GenericParamDefKind::Lifetime { outlives: Vec::new() };
    params.retain(|parameter| parameter.kind != unbounded);
    // Derives put bounds on the types of private fields. With no type parameter, they always hold.
    if params.is_empty() {
        where_predicates.retain(|bound| !matches!(bound, WherePredicate::BoundPredicate { .. }));
    }
    // The bounds of an auto trait come in the order of the private fields.
    where_predicates.sort_by_key(|bound| match bound {
        WherePredicate::BoundPredicate { type_: Type::Generic(name), .. } => {
            params.iter().position(|parameter| parameter.name == *name)
        }
        _ => None,
    });
}
