//! Which versions of Rust can build for Hexagon, and what to say about the others.

use crate::{Error, Result, toolchain};

/// A major and a minor version.
type Version = (u32, u32);

const OLDEST: Version = (1, 95);
/// Its own `core` does not compile for Hexagon.
const BROKEN: Version = (1, 97);
const ADVICE: &str = "Rust 1.95 and 1.96 work. To get one, run `rustup toolchain install 1.96.0 \
                      --component rust-src`. Then set RUSTUP_TOOLCHAIN=1.96.0, or give CMake \
                      -DVTCM_CARGO=\"$(rustup which cargo --toolchain 1.96.0)\"";

/// A compiler that is not known to fail.
#[derive(Debug)]
pub struct HexagonCompiler {
    release: String,
    is_tried: bool,
}

impl HexagonCompiler {
    /// Refuses a compiler that is known to fail.
    pub fn find() -> Result<Self> {
        Self::from_banner(&toolchain::rustc(&["--version"])?)
    }

    fn from_banner(banner: &str) -> Result<Self> {
        let release = banner.split(' ').nth(1).unwrap_or_default().to_owned();
        let mut numbers = release.split('.').map_while(|number| number.parse().ok());
        let Some(version) = numbers.next().zip(numbers.next()) else {
            return Err(Error(format!("cannot tell the version of Rust from {banner:?}")));
        };
        let reason = match version {
            BROKEN => "its own `core` does not compile there",
            _ if version < OLDEST => "it is too old",
            _ => return Ok(Self { release, is_tried: version < BROKEN }),
        };
        Err(Error(format!("Rust {release} cannot build for Hexagon: {reason}. {ADVICE}")))
    }

    /// Whether the project has been built with this version.
    pub fn is_tried(&self) -> bool {
        self.is_tried
    }

    /// Adds to a build's error that the compiler may be its cause, if it is untried.
    pub fn explain(&self, error: Error) -> Error {
        if self.is_tried {
            return error;
        }
        Error(format!("{error}. Rust {} has not been tried for Hexagon. {ADVICE}", self.release))
    }
}

#[cfg(test)]
mod tests {
    use super::{ADVICE, HexagonCompiler};
    use crate::Error;

    #[test]
    fn a_compiler_is_refused_trusted_or_suspected() {
        let find = |release| HexagonCompiler::from_banner(&format!("rustc {release} (abc 2026)"));
        for refused in ["1.94.1", "1.97.0", "1.97.1"] {
            let message = find(refused).unwrap_err().0;
            assert!(message.contains(refused) && message.ends_with(ADVICE), "{message}");
        }
        let explained = |release| find(release).unwrap().explain(Error("failed".into())).0;
        assert_eq!(["1.95.0", "1.96.1"].map(explained), ["failed"; 2]);
        assert!(["1.98.0", "1.100.0-nightly"].map(explained).iter().all(|it| it.ends_with(ADVICE)));
        assert!(find("unknown").is_err());
    }
}
