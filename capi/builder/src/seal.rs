//! Links rustc's archive into one object, whose only global symbols are the header's.
//!
//! The archive itself exports `memcpy`, the compiler's helpers and much else.

use std::fs;
use std::path::Path;

use crate::{Result, Target, files, succeed, toolchain};

/// The programs that sealing takes from the Rust toolchain.
pub const SEALING_TOOLS: [&str; 2] = [LINKER, OBJCOPY];
const LINKER: &str = "rust-lld";
const OBJCOPY: &str = "rust-objcopy";

/// The compiler's helpers that `capi/src/helpers.rs` replaces.
const OWN_HELPERS: [&str; 5] = [
    "__hexagon_udivsi3",
    "__hexagon_umodsi3",
    "__hexagon_memcpy_likely_aligned_min32bytes_mult8bytes",
    "memcpy",
    "memset",
];

/// What a shared object does with the library's functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Exported,
    /// It keeps them to itself, so the linker can drop those that it does not call.
    Hidden,
}

/// The names that a header declares as functions.
pub fn functions(header: &str, has_simulator: bool) -> impl Iterator<Item = &str> {
    // Comments, macros, inline helpers and their indented bodies declare no symbol.
    let declarations = (header.lines())
        .filter(|line| line.starts_with(char::is_alphabetic) && !line.starts_with("static "));
    let before_parentheses = declarations.filter_map(|line| Some(line.split_once('(')?.0));
    let names = before_parentheses.filter_map(|text| text.rsplit([' ', '*']).next());
    names.filter(move |name| {
        name.starts_with("vtcm_") && (has_simulator || !name.starts_with("vtcm_sim_"))
    })
}

/// Returns the object's bytes.
pub fn seal(
    archive: &Path,
    target: &Target,
    functions: &[&str],
    visibility: Visibility,
    scratch: &Path,
) -> Result<Vec<u8>> {
    let object = scratch.join(format!("vtcm.{}.o", std::process::id()));
    let mut link = toolchain::tool(LINKER)?;
    link.args(["-flavor", "gnu", "--relocatable", "--gc-sections", "--force-group-allocation"]);
    link.args(functions.iter().map(|name| format!("--undefined={name}")));
    if let Target::Hexagon(_) = target {
        link.args(OWN_HELPERS.map(|name| format!("--wrap={name}")));
    }
    // Sections of the same name stay apart, so that the last link can drop each alone.
    succeed(link.args(["--unique", "-o"]).arg(&object).arg(archive))?;

    let mut hide = toolchain::tool(OBJCOPY)?;
    hide.args(["--wildcard", "--keep-global-symbol=vtcm_*", "--remove-section=.llvm*"]);
    hide.arg("--strip-debug");
    if let Target::CortexM(_) = target {
        // GCC's objects have none there, and GNU's linker warns about a mixture.
        hide.arg("--remove-section=.note.GNU-stack");
    }
    if visibility == Visibility::Hidden {
        hide.arg("--set-symbol-visibility=vtcm_*=hidden");
    }
    let bytes = succeed(hide.arg(&object)).and_then(|()| files::read(&object));
    files::at(&object, fs::remove_file(&object))?;
    bytes
}

#[cfg(test)]
mod tests {
    use super::functions;

    #[test]
    fn only_declarations_are_functions() {
        let header = "// Call vtcm_comment() first.\n\
                      #define VTCM_MACRO vtcm_macro(1)\n\
                      static inline int vtcm_helper(void) {\n    return vtcm_called(1);\n}\n\
                      const char *vtcm_text(int status);\n\
                      vtcm_status vtcm_sim_check(void);\n";
        assert_eq!(Vec::from_iter(functions(header, false)), ["vtcm_text"]);
        assert_eq!(Vec::from_iter(functions(header, true)), ["vtcm_text", "vtcm_sim_check"]);
    }
}
