//! Draws the copy sweep for docs/performance.md.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;

/// Each panel's title, and the prefix of its cases, which end in their length.
const PANELS: [(&str, &str); 2] =
    [("Aligned", "sweep/src+0/dst+0/"), ("Source at +5, destination at +3", "sweep/src+5/dst+3/")];
const PEERS: [(&str, &str); 3] =
    [("memcpy", "#8a8a8a"), ("vector-loop", "#d97a1e"), ("vtcm", "#1f6fc4")];
const X_TICKS: [(u64, &str); 5] =
    [(1, "1 B"), (128, "128 B"), (2048, "2 KiB"), (64 << 10, "64 KiB"), (4 << 20, "4 MiB")];
const Y_TICKS: [&str; 7] = ["10", "100", "1k", "10k", "100k", "1M", "10M"];

const PANEL_PITCH: f64 = 400.0;
const OCTAVE: f64 = 15.0;
const DECADE: f64 = 42.0;
const BASELINE: f64 = 300.0;

/// Packets against length, on logarithmic axes.
pub fn sweep(figures: &BTreeMap<String, BTreeMap<String, u64>>) -> Result<String> {
    let mut svg = String::from(concat!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 350" font-family="sans-serif" font-size="12">"#,
        "\n",
        r##"<rect width="820" height="350" fill="#fff"/>"##,
        "\n",
        r#"<text x="410" y="342" text-anchor="middle">Packets executed under QEMU, by bytes copied. Lower is better.</text>"#,
        "\n",
    ));
    for (panel, (title, prefix)) in PANELS.into_iter().enumerate() {
        let x = |len: u64| 56.0 + panel as f64 * PANEL_PITCH + (len as f64).log2() * OCTAVE;
        let y = |packets: u64| BASELINE - ((packets as f64).log10() - 1.0) * DECADE;
        let (left, right) = (x(1), x(4 << 20));
        writeln!(svg, r#"<text x="{left}" y="28" font-weight="bold">{title}</text>"#)?;
        for (power, label) in (1..).zip(Y_TICKS) {
            let y = y(10u64.pow(power)).round();
            writeln!(svg, r##"<path d="M{left} {y}H{right}" stroke="#e2e2e2"/>"##)?;
            writeln!(
                svg,
                r#"<text x="{left}" y="{y}" dx="-6" dy="4" text-anchor="end">{label}</text>"#
            )?;
        }
        for (len, label) in X_TICKS {
            let x = x(len);
            writeln!(svg, r##"<path d="M{x} {BASELINE}v5" stroke="#8a8a8a"/>"##)?;
            writeln!(
                svg,
                r#"<text x="{x}" y="{BASELINE}" dy="18" text-anchor="middle">{label}</text>"#
            )?;
        }
        let by_len: BTreeMap<u64, _> = (figures.iter())
            .filter_map(|(case, peers)| Some((case.strip_prefix(prefix)?.parse().ok()?, peers)))
            .collect();
        for (row, (peer, colour)) in (0..).zip(PEERS) {
            let points: Vec<_> = (by_len.iter())
                .filter_map(|(&len, peers)| Some(format!("{},{:.1}", x(len), y(*peers.get(peer)?))))
                .collect();
            let (points, key) = (points.join(" "), 66 + row * 16);
            writeln!(
                svg,
                r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>"#
            )?;
            writeln!(
                svg,
                r#"<text x="{left}" y="{key}" dx="8" fill="{colour}" font-weight="bold">{peer}</text>"#
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}
