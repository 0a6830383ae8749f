//! The emulated boards, and the compilation targets behind them.

use std::fmt;

use clap::ValueEnum;
pub use vtcm_builder::toolchain::OLDEST_HEXAGON;

/// What an image can run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Board {
    /// Hexagon v68 with HVX
    Hexagon,
    /// Hexagon v68 without HVX
    HexagonScalar,
    /// Hexagon v73 with HVX
    HexagonV73,
    /// Cortex-M55
    CortexM,
}

impl Board {
    /// The argument of cargo's `--target`, from the project's root.
    pub fn rust_target(self) -> &'static str {
        match self {
            Self::Hexagon => vtcm_builder::HEXAGON_V68,
            Self::HexagonScalar => "targets/hexagon-v68-scalar.json",
            Self::HexagonV73 => "targets/hexagon-v73.json",
            Self::CortexM => vtcm_builder::CORTEX_M,
        }
    }

    pub fn emulator(self) -> Emulator {
        match self {
            Self::Hexagon | Self::HexagonScalar | Self::HexagonV73 => {
                Emulator { program: "qemu-hexagon", debian_package: "qemu-user" }
            }
            Self::CortexM => {
                Emulator { program: "qemu-system-arm", debian_package: "qemu-system-arm" }
            }
        }
    }
}

impl fmt::Display for Board {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Emulator {
    pub program: &'static str,
    pub debian_package: &'static str,
}

/// A board, or this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Host,
    Emulated(Board),
}

impl ValueEnum for Target {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Host,
            Self::Emulated(Board::Hexagon),
            Self::Emulated(Board::HexagonScalar),
            Self::Emulated(Board::HexagonV73),
            Self::Emulated(Board::CortexM),
        ]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        match self {
            Self::Host => Some(clap::builder::PossibleValue::new("host").help("This machine")),
            Self::Emulated(board) => board.to_possible_value(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

#[test]
fn every_hexagon_spec_turns_the_pipeliner_off() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../targets");
    let specs = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
    let specs = Vec::from_iter(specs.filter(|spec| spec.contains(r#""arch": "hexagon""#)));
    assert!(specs.len() >= 4 && specs.iter().all(|spec| spec.contains("-enable-pipeliner=false")));
}
