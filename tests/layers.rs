//! The drawing of the layers in docs/architecture.md is true, and no imports go round.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn each_module_imports_only_from_its_own_row_and_those_below() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let drawing = page.split_once("## Layers").unwrap().1.split("```").nth(1).unwrap();
    let mut depths = BTreeMap::new();
    for (depth, row) in drawing.lines().skip(1).enumerate() {
        depths.extend(row.trim().split("  ").next().unwrap().split(", ").map(|name| (name, depth)));
    }

    let mut imports = 0;
    for file in sources(&root.join("src")).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let top = file.strip_prefix(root.join("src")).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        let own = depths.get(module).unwrap_or_else(|| panic!("the drawing lacks {module}"));
        let text = fs::read_to_string(&file).unwrap();
        let is_top = file.with_extension("") == root.join("src").join(module)
            || file == root.join("src").join(module).join("mod.rs");
        let outside_tests = text.split("#[cfg(test)]").next().unwrap();
        let goes_up = is_top && outside_tests.contains("super::");
        assert!(!goes_up, "{module} imports through `super`: use `crate::`");
        // A public re-export only keeps a released path.
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//") && !line.starts_with("pub use"));
        for path in code.flat_map(|line| line.split("crate::").skip(1)) {
            let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            let is_below = depths.get(used).is_some_and(|depth| depth >= own);
            assert!(is_below, "{} imports from {used:?}", file.display());
            imports += 1;
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
}

/// The imports of `file`, each as a pair of the files or folders that are side by side where the two part.
fn imports(source_root: &Path, file: &Path) -> Vec<[PathBuf; 2]> {
    let is_folder = file.ends_with("mod.rs");
    let module = if is_folder { file.parent().unwrap().into() } else { file.with_extension("") };
    let text = fs::read_to_string(file).unwrap();
    let resolve = |path: &str| {
        let mut names = path.split([':', ';']).filter(|name| !name.is_empty());
        let mut at = match names.next()? {
            "crate" => source_root.to_owned(),
            "super" => module.parent()?.to_owned(),
            _ => return None,
        };
        let other = names.find_map(|name| {
            at.push(name);
            Some(at.clone()).filter(|at| !module.starts_with(at))
        })?;
        let own = module.ancestors().find(|it| it.parent() == other.parent())?;
        (other.is_dir() || other.with_extension("rs").exists()).then(|| [own.to_owned(), other])
    };
    text.lines().filter_map(|line| line.strip_prefix("use ")).filter_map(resolve).collect()
}

/// A name that a file takes from its own module, as in `use super::Span`, is no import of a path.
#[test]
fn no_paths_import_one_another_in_a_cycle() {
    for name in ["src", "capi/src", "qemu/runner/src", "cli/src"] {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
        let mut left = Vec::from_iter(sources(&root).iter().flat_map(|it| imports(&root, it)));
        assert!(left.len() > 5, "few imports were found in {name}");
        // An import is in no cycle unless another leads to it, and another on from it.
        while let Some(index) = left.iter().position(|[from, to]| {
            left.iter().all(|it| it[1] != *from) || left.iter().all(|it| it[0] != *to)
        }) {
            left.swap_remove(index);
        }
        assert!(left.is_empty(), "there is a cycle among {left:#?}");
    }
}
