//! The facts of the C headers, as clang reads them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use vtcm_qemu::setup;

use crate::facts::Facts;
use crate::project::{Project, stdout};

const INCLUDES: &str = "#include <vtcm.h>\n#include <vtcm_hap.h>\n";
const HEXAGON: &str = "hexagon-unknown-none-elf";
/// Pointers of 32 and of 64 bits.
const LAYOUT_TARGETS: [&str; 2] = [HEXAGON, "x86_64-unknown-linux-gnu"];

pub fn facts(project: &Project) -> Result<Facts> {
    let mut facts = facts_of(&project.root, &format!("#define VTCM_NO_SIMULATOR\n{INCLUDES}"))?;
    facts.add_configuration("simulator", facts_of(&project.root, INCLUDES)?);
    Ok(facts)
}

fn facts_of(root: &Path, source: &str) -> Result<Facts> {
    let (program, file) = (setup::clang(false)?, tempfile::NamedTempFile::new()?);
    let clang = |source: &str, target: &str, flags: &[&str]| {
        fs::write(&file, source)?;
        let mut clang = Command::new(&program);
        clang.current_dir(root).args(["-Icapi/include", "-Icapi/providers", "-ffreestanding"]);
        stdout(clang.args(["-target", target]).args(flags).arg("-xc").arg(file.path()))
    };
    let mut facts = Facts::default();
    add_macros(&mut facts, &clang(source, HEXAGON, &["-E", "-dM"])?);
    let tree = clang(source, HEXAGON, &["-fsyntax-only", "-Xclang", "-ast-dump=json"])?;
    let structs = add_declarations(&mut facts, &serde_json::from_str(&tree)?)?;

    // Clang dumps the layouts that it has to work out.
    let sizes = structs.iter().map(|name| format!("int {name}_size = sizeof(struct {name});\n"));
    let source = source.to_owned() + &String::from_iter(sizes);
    for target in LAYOUT_TARGETS {
        let dump = clang(&source, target, &["-fsyntax-only", "-Xclang", "-fdump-record-layouts"])?;
        add_layouts(&mut facts, target, &dump);
    }
    Ok(facts)
}

fn add_macros(facts: &mut Facts, definitions: &str) {
    for definition in definitions.lines().filter_map(|line| line.strip_prefix("#define ")) {
        let (name, value) = definition.split_once(' ').unwrap_or((definition, ""));
        if !name.starts_with("VTCM_") || value.is_empty() {
            continue;
        }
        // Storage sizes may change: the `_WORDS` constants, and the macros that add them up.
        facts.add(match name.split_once('(') {
            Some((name, list)) => format!("macro {name} of arity {}", list.split(',').count()),
            None if name.ends_with("_WORDS") => format!("constant {name}"),
            None => format!("constant {name} = {value}"),
        });
    }
}

/// Returns the names of the structs that have a definition.
fn add_declarations(facts: &mut Facts, tree: &Value) -> Result<Vec<String>> {
    let mut structs = Vec::new();
    for node in tree["inner"].as_array().context("clang found no declaration")? {
        let Some(name) = node["name"].as_str().filter(|name| name.starts_with("vtcm_")) else {
            continue;
        };
        match (node["kind"].as_str(), node["type"]["qualType"].as_str()) {
            (Some("FunctionDecl"), Some(ty)) => facts.add(format!("function {name}: {ty}")),
            (Some("TypedefDecl"), Some(ty)) => facts.add(format!("typedef {name}: {ty}")),
            (Some("VarDecl"), Some(ty)) => facts.add(format!("variable {name}: {ty}")),
            _ if node["completeDefinition"] == true => structs.push(name.to_owned()),
            _ => {}
        }
    }
    Ok(structs)
}

/// One fact holds a whole struct, so that a new field breaks it even where it fills padding. A struct
/// that ends in reserved words holds as long as its size and the fields before those do.
fn add_layouts(facts: &mut Facts, target: &str, dump: &str) {
    let arch = target.split('-').next().unwrap_or(target);
    for layout in dump.split("*** Dumping AST Record Layout") {
        let rows: Vec<_> = layout.lines().filter_map(|line| line.split_once(" | ")).collect();
        let [(_, name), fields @ .., (_, size)] = &rows[..] else { continue };
        let field = |&(offset, text): &(&str, &str)| {
            // The fields of a nested struct are indented further.
            let text = text.strip_prefix("  ").filter(|text| !text.starts_with(' '))?;
            Some(format!("{}: {text}", offset.trim()))
        };
        let fields = Vec::from_iter(fields.iter().filter_map(field));
        let fact = |fields: &[String], rest| {
            format!("{name} on {arch} {size} {{ {}{rest} }}", fields.join("; "))
        };
        (1..fields.len()).for_each(|count| facts.imply(fact(&fields[..count], "; ...")));
        facts.add(match fields.split_last() {
            Some((last, named)) if last.ends_with(" reserved") => fact(named, "; ..."),
            _ => fact(&fields, ""),
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::facts::Edits;

    const HEADER: &str = "
        #define VTCM_ZEROED 1
        #define VTCM_POOL_WORDS 24
        #define VTCM_STORAGE(buffers) (VTCM_POOL_WORDS * (buffers))
        typedef int vtcm_status;
        typedef struct vtcm_span { void *data; int size; char scope; } vtcm_span;
        typedef struct vtcm_loop { int extent; int reserved[2]; } vtcm_loop;
        vtcm_status vtcm_fill(vtcm_span *span, char byte);
    ";

    #[test]
    fn judges_edits_to_a_header() {
        let edits = Edits::of(HEADER, |source| super::facts_of(".".as_ref(), source).unwrap());
        edits.allows("WORDS 24", "WORDS 32\n#define VTCM_NEW 2");
        edits.allows("char byte);", "char value); void vtcm_new(void);");
        edits.allows("int reserved[2];", "int tile; int reserved[1];");
        edits.allows("int reserved[2];", "int tile, multiple;");
        edits.refuses("int reserved[2];", "int tile; int reserved[2];", "struct vtcm_loop on");
        edits.refuses("int extent;", "unsigned extent;", "struct vtcm_loop on");
        edits.refuses("ZEROED 1", "ZEROED 2", "VTCM_ZEROED");
        edits.refuses("POOL_WORDS", "WORDS", "VTCM_POOL_WORDS");
        edits.refuses("STORAGE(buffers)", "STORAGE(buffers, blocks)", "VTCM_STORAGE");
        edits.refuses("typedef int", "typedef long", "typedef vtcm_status");
        edits.refuses("char byte", "int byte", "vtcm_fill");
        edits.refuses("char scope;", "char scope; char in_padding;", "struct vtcm_span on");
        edits.refuses("void *data; int size;", "int size; void *data;", "struct vtcm_span on");
        edits.refuses("} vtcm_span", "} __attribute__((packed)) vtcm_span", "struct vtcm_span on");
    }
}
