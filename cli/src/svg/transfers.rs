//! What a schedule adds to the map: its streamed steps, spills and fills.

use std::collections::BTreeSet;

use super::axes::{Axes, BOTTOM, RIGHT, TOP};
use super::escape;
use crate::model::Model;
use crate::traffic::Traffic;

pub const TILES: &str = "#9aa3ad";
const STREAMED: &str = "#fbeccb";
/// An arrowhead's colour, and its outline from its centre.
const SPILL: (&str, &str) = ("#c62828", "m-4.5-4h9l-4.5 8z");
const FILL: (&str, &str) = ("#14539a", "m-4.5 4h9l-4.5-8z");
/// Arrowheads that are closer than this many pixels are drawn once, which bounds the file's size.
const ARROW_GRID: f64 = 3.0;

/// A band behind each streamed step, with its operator's name on hover.
pub fn streamed_steps(traffic: &Traffic, axes: &Axes) -> String {
    let pixel = |step: usize| axes.x(step).floor();
    let band = |steps: &[(usize, String)]| {
        let ((first, name), (last, _)) = (&steps[0], &steps[steps.len() - 1]);
        let (x, width) = (axes.x(*first), (axes.x(last + 1) - axes.x(*first)).max(0.5));
        format!(
            "<rect class=\"streamed\" fill=\"{STREAMED}\" shape-rendering=\"crispEdges\" x=\"{x:.2}\" \
             y=\"{TOP}\" width=\"{width:.2}\" height=\"{}\"><title>step {first} is streamed: {}</title></rect>\n",
            BOTTOM - TOP,
            escape(name)
        )
    };
    traffic.streamed.chunk_by(|a, b| pixel(a.0) == pixel(b.0)).map(band).collect()
}

/// An arrowhead at the start of each stay that is filled, and at the end of each that is spilled.
pub fn arrows(traffic: &Traffic, stays: &Model, axes: &Axes) -> String {
    let (mut spills, mut fills) = (BTreeSet::new(), BTreeSet::new());
    for (stay, row) in traffic.stays.iter().zip(stays.trace().rows()) {
        let y = axes.y(row.offset.unwrap_or(0) as usize + stay.block.footprint() / 2);
        let cell = |step| [axes.x(step), y].map(|pixels| (pixels / ARROW_GRID).round() as u32);
        spills.extend(stay.is_spilled.then(|| cell(stay.block.steps().end)));
        fills.extend(stay.is_filled.then(|| cell(stay.block.steps().start)));
    }
    let centre = |cell: [u32; 2]| cell.map(|index| f64::from(index) * ARROW_GRID);
    heads("spill", SPILL, spills.into_iter().map(centre))
        + &heads("fill", FILL, fills.into_iter().map(centre))
}

pub fn legend() -> String {
    let label = |x: f64, text: &str| format!("<text x=\"{}\" y=\"46\">{text}</text>\n", x + 10.0);
    let swatch = |x: f64, colour: &str| {
        format!("<rect fill=\"{colour}\" x=\"{}\" y=\"36\" width=\"11\" height=\"11\"/>", x - 5.5)
    };
    let [spill, fill, streamed, tiles] = [250.0, 195.0, 150.0, 36.0].map(|margin| RIGHT - margin);
    [
        heads("key", SPILL, [[spill, 41.5]].into_iter()) + &label(spill, "spill"),
        heads("key", FILL, [[fill, 41.5]].into_iter()) + &label(fill, "fill"),
        swatch(streamed, STREAMED) + &label(streamed, "streamed step"),
        swatch(tiles, TILES) + &label(tiles, "tiles"),
    ]
    .concat()
}

fn heads(
    class: &str,
    (colour, outline): (&str, &str),
    centres: impl Iterator<Item = [f64; 2]>,
) -> String {
    let path: String = centres.map(|[x, y]| format!("M{x} {y}{outline}")).collect();
    format!(
        "<path class=\"{class}\" style=\"fill:{colour}\" stroke=\"#fff\" stroke-width=\"0.6\" d=\"{path}\"/>\n"
    )
}
