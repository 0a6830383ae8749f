//! The memory map: time across, address up.

mod axes;
mod density;
pub mod program;
mod tensors;
mod transfers;

use std::path::Path;

use anyhow::Result;
use axes::{Axes, BOTTOM, HEIGHT, LEFT, RIGHT, TOP, WIDTH};
pub use tensors::Tensors;

use crate::model::Model;
use crate::report::Report;
use crate::{model, text};

const STYLE: &str = "\
text{font:12px Helvetica,Arial,sans-serif;fill:#444;pointer-events:none}
.heading{font-size:16px;font-weight:bold;fill:#111}
.name{font-size:10px;fill:#111;text-anchor:middle}
.alarm{fill:#c62828}
path{fill:none;pointer-events:none}
.grid{stroke:#eee}
.axis{stroke:#888}
.load{fill:#dfe2e6}
.peak{stroke:#444;stroke-dasharray:2 3}
.limit{stroke:#c62828;stroke-width:1.5;stroke-dasharray:7 4}
.tensor{stroke:#fff}
.tensor:hover{fill:#ff7043}
.refused{fill:#fde3e3;stroke:#c62828}";
/// A capacity of more than this many peaks would flatten the map, so it goes above a gap in the axis.
const MOST_PEAKS_TO_SCALE: usize = 2;
/// A longer name is cut short.
const MOST_NAME_CHARS: usize = 500;

/// What must be known of a layout before its tensors are drawn.
pub struct Extent {
    /// The end of the highest block.
    pub top: usize,
    /// The number of blocks, each of which is contiguous bytes of one tensor.
    pub blocks: usize,
    /// A tensor that found no place, which is drawn above the capacity.
    pub refused: Option<usize>,
}

/// Draws the tensors of `model`, which for a schedule are its stays.
///
/// `add_tensors` gives the tensors one at a time, as a pool's blocks can be too many to keep.
pub fn draw(
    report: &Report<'_>,
    model: &Model,
    Extent { top, blocks, refused }: Extent,
    add_tensors: impl FnOnce(&mut Tensors<'_>) -> Result<()>,
) -> Result<String> {
    let (peak, capacity) = (report.peak.unwrap_or(0), report.capacity.unwrap_or(0));
    let refused =
        refused.map(|tensor| (tensor, capacity..capacity + model.tensors[tensor].footprint()));
    // A pool that fills from the top has its peak below.
    let peak_level = if top > peak { top - peak } else { peak };
    let needed = top
        .max(model::busiest(&model.loads).1)
        .max(refused.as_ref().map_or(1, |(_, over)| over.end));
    let to_scale = capacity / MOST_PEAKS_TO_SCALE <= needed;
    let step = |load: Option<&(usize, usize)>| load.map(|&(step, _)| step);
    let axes = Axes {
        steps: step(model.loads.first()).unwrap_or(0)..step(model.loads.last()).unwrap_or(1),
        ceiling: if to_scale { needed.max(capacity) } else { needed + needed / 16 },
    };

    let mut tensors = Tensors::new(model, &axes, blocks);
    add_tensors(&mut tensors)?;
    if let Some((tensor, block)) = refused {
        tensors.add_refused(tensor, block);
    }

    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
         width=\"{WIDTH}\" height=\"{HEIGHT}\">\n<style>\n{STYLE}\n</style>\n\
         <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"#fff\"/>\n"
    );
    svg += &heading(report);
    svg += &axes.draw("step");
    match &report.traffic {
        Some(traffic) => {
            svg += &transfers::streamed_steps(traffic, &axes);
            svg += &tensors.draw();
            svg += &transfers::arrows(traffic, model, &axes);
            svg += &transfers::legend();
        }
        None => svg += &(load_silhouette(model, &axes) + &tensors.draw()),
    }
    if tensors.has_merged() && report.traffic.is_none() {
        svg += &merged_legend();
    }

    let mut peak_label_y = axes.y(peak_level);
    if report.capacity.is_some() {
        let y = if to_scale { axes.y(capacity) } else { TOP - 16.0 };
        svg += &level("limit", y, y, "capacity", capacity);
        if !to_scale {
            svg += &axes::gap_mark();
        }
        if (peak_label_y - y).abs() < 30.0 {
            peak_label_y = if peak_level > capacity { y - 30.0 } else { y + 30.0 };
        }
    }
    svg += &level("peak", axes.y(peak_level), peak_label_y, "peak", peak);
    if let Some(failure) = &report.failure {
        let (x, step) = (axes.x(failure.step), failure.step);
        svg += &format!(
            "<path class=\"limit\" d=\"M{x:.1} {BOTTOM}V{}\"/><text class=\"alarm\" x=\"{x:.1}\" \
             y=\"{}\" text-anchor=\"middle\">step {step}</text>\n",
            TOP - 8.0,
            TOP - 12.0
        );
    }
    Ok(svg + "</svg>\n")
}

fn heading(report: &Report<'_>) -> String {
    let path = Path::new(report.model.trace().name());
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let (name, verdict) = (escape(&name), escape(&report.verdict));
    let tensors = text::count(report.model.tensors.len(), "tensor");
    let (peak, bound) = (report.peak.unwrap_or(0), report.lower_bound);
    let title = format!("<text class=\"heading\" x=\"{LEFT}\" y=\"26\">{name}: {verdict}</text>\n");
    if let Some(traffic) = &report.traffic {
        let [spills, fills] = [traffic.spill_bytes, traffic.fill_bytes].map(text::rounded);
        let streamed = text::count(traffic.streamed.len(), "streamed step");
        return format!(
            "{title}<text x=\"{LEFT}\" y=\"46\">{tensors}, {spills} spilled, {fills} filled, {streamed}</text>\n"
        );
    }
    format!(
        "{title}<text x=\"{LEFT}\" y=\"46\">{tensors}, peak {peak} B, lower bound {bound} B</text>\n\
         <path class=\"load\" d=\"M{} 36h22v11h-22z\"/>\
         <text x=\"{RIGHT}\" y=\"46\" text-anchor=\"end\">bytes alive</text>\n",
        RIGHT - 96.0
    )
}

fn merged_legend() -> String {
    let swatch = |(index, shade): (usize, &&str)| {
        let x = RIGHT - 334.0 + 6.0 * index as f64;
        format!("<path stroke=\"{shade}\" stroke-width=\"11\" d=\"M{x} 41.5h6\"/>")
    };
    let swatches: String = density::SHADES.iter().enumerate().map(swatch).collect();
    let x = RIGHT - 304.0;
    format!("{swatches}<text x=\"{x}\" y=\"46\">small blocks, darker where fuller</text>\n")
}

/// The bytes alive at each step, as a silhouette behind the tensors.
fn load_silhouette(model: &Model, axes: &Axes) -> String {
    let corner = |x: f64, load: usize| format!("H{x:.1}V{:.1}", axes.y(load));
    let mut corners = String::new();
    // Of the steps in one pixel, only the highest load and the last can be seen.
    for pixel in model.loads.chunk_by(|a, b| axes.x(a.0).floor() == axes.x(b.0).floor()) {
        let (last_step, last_load) = pixel[pixel.len() - 1];
        if pixel.len() > 1 {
            corners += &corner(axes.x(pixel[0].0), model::busiest(pixel).1);
        }
        corners += &corner(axes.x(last_step), last_load);
    }
    format!("<path class=\"load\" d=\"M{LEFT} {BOTTOM}{corners}\"/>\n")
}

/// A line across the plot, labelled in the right margin.
fn level(class: &str, y: f64, label_y: f64, name: &str, bytes: usize) -> String {
    let (x, size) = (RIGHT + 8.0, text::rounded(bytes));
    let alarm = if class == "limit" { " class=\"alarm\"" } else { "" };
    format!(
        "<path class=\"{class}\" d=\"M{LEFT} {y:.1}H{}\"/>\
         <text{alarm} x=\"{x}\" y=\"{:.1}\">{name}</text>\
         <text{alarm} x=\"{x}\" y=\"{:.1}\">{size}</text>\n",
        RIGHT + 4.0,
        label_y - 2.0,
        label_y + 12.0
    )
}

fn escape(text: &str) -> String {
    let mut chars = text.chars();
    let mut shown: String = chars.by_ref().take(MOST_NAME_CHARS).collect();
    shown.extend(chars.next().map(|_| '…'));
    text::printable(&shown).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
