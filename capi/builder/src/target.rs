//! What the C library can be built for.

use crate::{Error, Result, toolchain};

/// The target spec that those of the other cores are made from, from the project's root.
pub const HEXAGON_V68: &str = "targets/hexagon-v68.json";
/// Cortex-M33 or M55, with hard float.
pub const CORTEX_M: &str = "thumbv8m.main-none-eabihf";

#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    /// This machine, with the simulator.
    Host,
    /// A core with HVX, such as `v73`.
    Hexagon(String),
    /// One of rustc's own targets.
    CortexM(String),
}

impl Target {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "host" => return Ok(Self::Host),
            "cortex-m" => return Ok(Self::CortexM(CORTEX_M.to_owned())),
            _ => {}
        }
        if (name.starts_with("thumbv7") || name.starts_with("thumbv8"))
            && toolchain::rustc(&["--print", "target-list"])?.lines().any(|known| known == name)
        {
            return Ok(Self::CortexM(name.to_owned()));
        }
        let versions = toolchain::hexagon_versions()?;
        match versions.iter().find(|version| name.strip_prefix("hexagon-") == Some(version)) {
            Some(version) => Ok(Self::Hexagon(version.clone())),
            None => Err(Error(format!(
                "no target {name:?}: give host, cortex-m, a thumbv7* or thumbv8* target of Rust's, \
                 or hexagon- and one of {}",
                versions.join(" ")
            ))),
        }
    }

    /// Whether its library is one object, whose only global symbols are the header's.
    pub fn is_sealed(&self) -> bool {
        *self != Self::Host || cfg!(target_os = "linux")
    }
}
