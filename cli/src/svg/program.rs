//! A compiled model: its groups across and VTCM up, with each group's transfers below.

use std::path::Path;

use vtcm_compile::{Buffer, Compiled, Group, Holds};

use super::axes::{Axes, BOTTOM, HEIGHT, LEFT, RIGHT, TOP, WIDTH};
use super::{STYLE, escape, level};
use crate::text;

/// The strip of transfers: its height, and its base.
const STRIP: f64 = 90.0;
const BASE: f64 = HEIGHT + STRIP + 10.0;
const READ: &str = "#37474f";
const WRITTEN: &str = "#c62828";
const LEGEND: [(Holds, &str); 4] = [
    (Holds::Ring(0), "ring of rows"),
    (Holds::Whole, "whole tensor"),
    (Holds::Tile, "tile"),
    (Holds::Weights, "weights"),
];

fn colour(holds: Holds) -> &'static str {
    match holds {
        Holds::Ring(_) => "#43a047",
        Holds::Whole => "#5c9bd6",
        Holds::Tile => "#ab68c4",
        Holds::Weights => "#f2b134",
    }
}

pub fn draw(name: &str, verdict: &str, compiled: &Compiled, capacity: usize) -> String {
    let operators = compiled.groups.last().map_or(1, |group| group.operators.end);
    let is_to_scale = capacity / 2 <= compiled.peak;
    let axes =
        Axes { steps: 0..operators, ceiling: if is_to_scale { capacity } else { compiled.peak } };
    let name = escape(&Path::new(name).file_name().unwrap_or_default().to_string_lossy());
    let [read, written] =
        [compiled.read_bytes, compiled.written_bytes].map(|it| text::rounded(it as usize));
    let (groups, calls) =
        (text::count(compiled.groups.len(), "group"), text::count(compiled.calls(), "call"));
    let height = BASE + 16.0;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" width=\"{WIDTH}\" \
         height=\"{height}\">\n<style>\n{STYLE}\n</style>\n<rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n\
         <text class=\"heading\" x=\"{LEFT}\" y=\"26\">{name}: {verdict}</text>\n\
         <text x=\"{LEFT}\" y=\"46\">{groups}, {calls}, {read} read, {written} written. Pale parts are loaded or \
         stored behind a neighbouring group.</text>\n"
    );
    for (index, (holds, label)) in LEGEND.into_iter().enumerate() {
        svg += &swatch([LEFT + 110.0 * index as f64, 66.0], colour(holds), label);
    }
    for group in compiled.groups.iter().skip(1).step_by(2) {
        let [left, right] = [group.operators.start, group.operators.end].map(|it| axes.x(it));
        svg += &rectangle([left, TOP, right, BOTTOM], "fill=\"#f1f2f4\"", "");
        svg += &rectangle([left, BASE - STRIP, right, BASE], "fill=\"#f1f2f4\"", "");
    }
    svg += &axes.draw("operator");
    svg.extend(compiled.buffers.iter().map(|it| buffer(it, &compiled.groups, &axes)));
    svg += &match is_to_scale {
        true => level("limit", axes.y(capacity), axes.y(capacity), "capacity", capacity),
        false => level("peak", TOP, TOP, "peak", compiled.peak),
    };
    svg + &transfers(&compiled.groups, &axes) + "</svg>\n"
}

fn buffer(buffer: &Buffer, groups: &[Group], axes: &Axes) -> String {
    let corners = |range: &std::ops::Range<usize>| {
        let [left, right] =
            [groups[range.start].operators.start, groups[range.end - 1].operators.end]
                .map(|it| axes.x(it));
        [left, axes.y(buffer.bytes.end), right, axes.y(buffer.bytes.start)]
    };
    let rows = if let Holds::Ring(rows) = buffer.holds {
        format!(", {}", text::count(rows as usize, "row"))
    } else {
        String::new()
    };
    let (fill, title) =
        (colour(buffer.holds), format!("{}: {} B{rows}", escape(&buffer.name), buffer.bytes.len()));
    let early = (buffer.life != buffer.groups)
        .then(|| rectangle(corners(&buffer.life), &format!("fill=\"{fill}\" opacity=\".3\""), ""));
    let style = format!("class=\"tensor\" stroke-width=\".4\" fill=\"{fill}\"");
    early.unwrap_or_default() + &rectangle(corners(&buffer.groups), &style, &title)
}

/// A bar for each group, of what it writes on top of what it reads.
fn transfers(groups: &[Group], axes: &Axes) -> String {
    let most = groups.iter().map(|it| it.read_bytes + it.written_bytes).max().unwrap_or(0).max(1);
    let y = |bytes: u64| BASE - STRIP * bytes as f64 / most as f64;
    let mut svg = format!(
        "<path class=\"axis\" d=\"M{LEFT} {}V{BASE}H{RIGHT}\"/>\
         <text x=\"{x}\" y=\"{}\" text-anchor=\"end\">{}</text><text x=\"{x}\" y=\"{BASE}\" text-anchor=\"end\">0 B</text>\n",
        y(most),
        y(most) + 8.0,
        text::rounded(most as usize),
        x = LEFT - 8.0,
    );
    for Group { operators, read_bytes, written_bytes, .. } in groups {
        let [left, right] = [operators.start, operators.end].map(|it| axes.x(it));
        let (middle, half) = ((left + right) / 2.0, ((right - left) * 0.4).min(10.0));
        let bar = |low: u64, bytes: u64, fill: &str, what: &str| {
            rectangle(
                [middle - half, y(low + bytes), middle + half, y(low)],
                &format!("fill=\"{fill}\""),
                &format!("{bytes} B {what}"),
            )
        };
        svg += &(bar(0, *read_bytes, READ, "read")
            + &bar(*read_bytes, *written_bytes, WRITTEN, "written"));
    }
    svg + &swatch([RIGHT + 8.0, BASE - 22.0], WRITTEN, "to DDR")
        + &swatch([RIGHT + 8.0, BASE - 4.0], READ, "from DDR")
}

fn rectangle([left, top, right, bottom]: [f64; 4], style: &str, title: &str) -> String {
    let (width, height) = (right - left, bottom - top);
    let end =
        if title.is_empty() { "/>".into() } else { format!("><title>{title}</title></rect>") };
    format!(
        "<rect {style} x=\"{left:.1}\" y=\"{top:.1}\" width=\"{width:.1}\" height=\"{height:.1}\"{end}\n"
    )
}

fn swatch([x, y]: [f64; 2], fill: &str, label: &str) -> String {
    rectangle([x, y - 10.0, x + 14.0, y + 1.0], &format!("fill=\"{fill}\""), "")
        + &format!("<text x=\"{}\" y=\"{y}\">{label}</text>\n", x + 19.0)
}
