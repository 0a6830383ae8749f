//! The plot's frame: from steps and addresses to pixels.

use std::ops::Range;

use crate::text;

pub const WIDTH: f64 = 1000.0;
pub const HEIGHT: f64 = 540.0;
pub const LEFT: f64 = 76.0;
pub const RIGHT: f64 = WIDTH - 108.0;
pub const TOP: f64 = 78.0;
pub const BOTTOM: f64 = HEIGHT - 46.0;

pub struct Axes {
    /// Not empty.
    pub steps: Range<usize>,
    /// The address at the top of the plot. Not zero.
    pub ceiling: usize,
}

impl Axes {
    pub fn x(&self, step: usize) -> f64 {
        LEFT + (RIGHT - LEFT) * (step - self.steps.start) as f64 / self.steps.len() as f64
    }

    pub fn y(&self, address: usize) -> f64 {
        BOTTOM - (BOTTOM - TOP) * address as f64 / self.ceiling as f64
    }

    /// The grid, the ticks and their labels. `unit` says what a step is.
    pub fn draw(&self, unit: &str) -> String {
        let mut svg = String::new();
        for address in (0..=self.ceiling).step_by(self.ceiling.div_ceil(8).next_power_of_two()) {
            let (x, y, label) = (LEFT - 8.0, self.y(address), text::rounded(address));
            svg += &format!(
                "<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>\
                 <text x=\"{x}\" y=\"{:.1}\" text-anchor=\"end\">{label}</text>\n",
                y + 4.0
            );
        }
        let most_ticks = if self.steps.end < 100_000_000 { 12 } else { 5 };
        let stride = round_stride(self.steps.len().div_ceil(most_ticks));
        for step in (self.steps.start.next_multiple_of(stride)..=self.steps.end).step_by(stride) {
            let (x, y) = (self.x(step), BOTTOM + 18.0);
            svg += &format!(
                "<path class=\"axis\" d=\"M{x:.1} {BOTTOM}v5\"/>\
                 <text x=\"{x:.1}\" y=\"{y}\" text-anchor=\"middle\">{step}</text>\n"
            );
        }
        let (middle, y) = ((LEFT + RIGHT) / 2.0, BOTTOM + 36.0);
        svg + &format!(
            "<path class=\"axis\" d=\"M{LEFT} {TOP}V{BOTTOM}H{RIGHT}\"/>\
             <text x=\"{middle}\" y=\"{y}\" text-anchor=\"middle\">{unit}</text>\n"
        )
    }
}

/// A zigzag that carries the address axis on above the plot, out of scale.
pub fn gap_mark() -> String {
    format!("<path class=\"axis\" d=\"M{LEFT} {TOP}v-2l-5-2l10-4l-10-4l5-2v-2\"/>\n")
}

/// The first of 1, 2, 5, 10, 20 and so on that reaches `least`, which is not zero.
fn round_stride(least: usize) -> usize {
    let decade = 10_usize.pow(least.ilog10());
    [1, 2, 5].map(|digit| digit * decade).into_iter().find(|&n| n >= least).unwrap_or(10 * decade)
}
