//! The few numbers from which a timeline's times follow.

use core::fmt;
use core::str::FromStr;
use std::format;
use std::string::String;

/// The defaults are round guesses: none was measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::sim) struct Timing {
    /// The bytes that an engine moves in a nanosecond.
    pub(super) dma: f64,
    /// The nanoseconds that it adds for each descriptor.
    pub(super) descriptor: f64,
    /// The bytes of its operands that a kernel gets through in a nanosecond.
    pub(super) kernel: f64,
    /// The nanoseconds for which another client keeps VTCM.
    pub(super) away: f64,
}

impl FromStr for Timing {
    type Err = String;

    /// Takes settings such as `dma=20,kernel=2.5`.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut timing = Self { dma: 10.0, descriptor: 100.0, kernel: 5.0, away: 10_000.0 };
        for setting in text.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let (name, number) = setting.split_once('=').unwrap_or((setting, ""));
            let (field, least) = match name.trim() {
                "dma" => (&mut timing.dma, 1e-6),
                "descriptor" => (&mut timing.descriptor, 0.0),
                "kernel" => (&mut timing.kernel, 1e-6),
                "yield" => (&mut timing.away, 0.0),
                _ => return Err(format!("{name:?} is not dma, descriptor, kernel or yield")),
            };
            let number = number.trim().parse().ok().filter(|it| (least..=1e12).contains(it));
            *field =
                number.ok_or_else(|| format!("{setting:?} needs a number from {least} to 1e12"))?;
        }
        Ok(timing)
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dma, descriptor, kernel, away } = self;
        write!(
            f,
            "dma={dma} B/ns, descriptor={descriptor} ns, kernel={kernel} B/ns, yield={away} ns"
        )
    }
}
