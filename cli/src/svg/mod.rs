//! The memory map: time across, address up.

mod axes;

use std::ops::Range;
use std::path::Path;

use axes::{Axes, BOTTOM, HEIGHT, LEFT, RIGHT, TOP, WIDTH};

use crate::report::Report;
use crate::text;

const COLOURS: [&str; 7] =
    ["#7fb2e0", "#f3b562", "#86c9a0", "#c5a3dc", "#e8d66b", "#6fc7cf", "#eda0b0"];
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
/// A generous width for one character of a tensor's name, and the height that a name needs.
const NAME_CELL: (f64, f64) = (5.8, 11.0);
/// A capacity of more than this many peaks would flatten the map, so it goes above a gap in the axis.
const MOST_PEAKS_TO_SCALE: usize = 2;

/// Contiguous bytes of one tensor. A tensor's blocks come one after another.
pub struct Block {
    pub tensor: usize,
    pub bytes: Range<usize>,
}

/// `refused` is a tensor that found no place, which is drawn above the capacity.
pub fn draw(report: &Report<'_>, blocks: &[Block], refused: Option<usize>) -> String {
    let model = report.model;
    let (peak, capacity) = (report.peak.unwrap_or(0), report.capacity.unwrap_or(0));
    let refused = refused.map(|tensor| Block {
        tensor,
        bytes: capacity..capacity + model.tensors[tensor].footprint(),
    });
    let occupied = blocks.iter().map(|block| &block.bytes).filter(|bytes| !bytes.is_empty());
    let top = occupied.map(|bytes| bytes.end).max().unwrap_or(0);
    // A pool that fills from the top has its peak below.
    let peak_level = if top > peak { top - peak } else { peak };
    let needed = top.max(model.busiest().1).max(refused.as_ref().map_or(1, |over| over.bytes.end));
    let to_scale = capacity / MOST_PEAKS_TO_SCALE <= needed;
    let step = |load: Option<&(usize, usize)>| load.map(|&(step, _)| step);
    let axes = Axes {
        steps: step(model.loads.first()).unwrap_or(0)..step(model.loads.last()).unwrap_or(1),
        ceiling: if to_scale { needed.max(capacity) } else { needed + needed / 16 },
    };

    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
         width=\"{WIDTH}\" height=\"{HEIGHT}\">\n<style>\n{STYLE}\n</style>\n\
         <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"#fff\"/>\n"
    );
    svg += &heading(report);
    svg += &axes.draw();
    svg += &load_silhouette(report, &axes);
    for parts in blocks.chunk_by(|a, b| a.tensor == b.tensor) {
        svg += &tensor(report, &axes, parts, "tensor");
    }
    if let Some(block) = refused {
        svg += &tensor(report, &axes, &[block], "refused");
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
    svg + "</svg>\n"
}

fn heading(report: &Report<'_>) -> String {
    let path = Path::new(report.model.trace.name());
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    let (name, verdict) = (escape(&name), escape(&report.verdict));
    let tensors = text::count(report.model.tensors.len(), "tensor");
    let (peak, bound) = (report.peak.unwrap_or(0), report.lower_bound);
    format!(
        "<text class=\"heading\" x=\"{LEFT}\" y=\"26\">{name}: {verdict}</text>\n\
         <text x=\"{LEFT}\" y=\"46\">{tensors}, peak {peak} B, lower bound {bound} B</text>\n\
         <path class=\"load\" d=\"M{} 36h22v11h-22z\"/>\
         <text x=\"{RIGHT}\" y=\"46\" text-anchor=\"end\">bytes alive</text>\n",
        RIGHT - 96.0
    )
}

fn tensor(report: &Report<'_>, axes: &Axes, parts: &[Block], class: &str) -> String {
    let index = parts[0].tensor;
    let (row, steps) = (report.model.row(index), report.model.tensors[index].steps());
    if row.size == 0 {
        return String::new();
    }
    let place = match parts {
        _ if class == "refused" => "refused".into(),
        [whole] => format!("offset {}", whole.bytes.start),
        _ => format!("in {} blocks", parts.len()),
    };
    let (id, size, colour) = (escape(&row.id), row.size, COLOURS[index % COLOURS.len()]);
    let mut svg = format!(
        "<g class=\"{class}\" fill=\"{colour}\"><title>{id}: {size} B, steps [{}, {}), {place}</title>",
        steps.start, steps.end
    );
    let (x, width) = (axes.x(steps.start), axes.x(steps.end) - axes.x(steps.start));
    let extent = |part: &Block| (axes.y(part.bytes.end), BOTTOM - axes.y(part.bytes.len()));
    for (y, height) in parts.iter().map(extent) {
        // A sliver stays visible, and its outline does not hide it.
        let (width, height) = (width.max(0.4), height.max(0.6));
        let outline = (width.min(height) / 12.0).min(1.0);
        svg += &format!(
            "<rect x=\"{x:.2}\" y=\"{y:.2}\" width=\"{width:.2}\" height=\"{height:.2}\" \
             stroke-width=\"{outline:.1}\"/>"
        );
    }
    svg += "</g>\n";

    let (y, height) = parts.iter().max_by_key(|part| part.bytes.len()).map_or((0.0, 0.0), extent);
    let (x, y) = (x + width / 2.0, y + height / 2.0);
    let length = NAME_CELL.0 * text::printable(&row.id).chars().count() as f64 + 2.0;
    let turn = if width >= length && height >= NAME_CELL.1 {
        ""
    } else if height >= length && width >= NAME_CELL.1 - 2.0 {
        " rotate(-90)"
    } else {
        return svg;
    };
    svg + &format!(
        "<text class=\"name\" y=\"3.5\" transform=\"translate({x:.1} {y:.1}){turn}\">{id}</text>\n"
    )
}

/// The bytes alive at each step, as a silhouette behind the tensors.
fn load_silhouette(report: &Report<'_>, axes: &Axes) -> String {
    let corner =
        |&(step, load): &(usize, usize)| format!("H{:.1}V{:.1}", axes.x(step), axes.y(load));
    let corners: String = report.model.loads.iter().map(corner).collect();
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
    text::printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
