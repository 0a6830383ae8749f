//! The drawing of the layers in docs/architecture.md is true.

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
