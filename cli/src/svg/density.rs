//! Blocks too small to see, merged into a grid that is shaded by how full each cell is.

use std::ops::Range;

use super::axes::{BOTTOM, LEFT, RIGHT, TOP};

/// A cell's side in pixels.
const CELL: f64 = 2.0;
const COLUMNS: usize = ((RIGHT - LEFT) / CELL) as usize;
const ROWS: usize = ((BOTTOM - TOP) / CELL) as usize;
/// A corner on the plot's far edge reaches two cells past it.
const STRIDE: usize = COLUMNS + 2;
/// From nearly empty to full.
pub const SHADES: [&str; 4] = ["#c3cfe0", "#9aaecb", "#718db5", "#4a6c9f"];
/// Less than this of a cell is rounding error.
const EMPTY: f64 = 1e-7;

/// Holds differences between neighbouring cells, so a block of any size costs four corners.
pub struct Density(Vec<f64>);

impl Density {
    pub fn new() -> Self {
        Self(vec![0.0; STRIDE * (ROWS + 2)])
    }

    pub fn add(&mut self, x: Range<f64>, y: Range<f64>) {
        for (x, x_sign) in [(x.start, 1.0), (x.end, -1.0)] {
            for (y, y_sign) in [(y.start, 1.0), (y.end, -1.0)] {
                for (column, x_share) in straddle(x - LEFT) {
                    for (row, y_share) in straddle(y - TOP) {
                        self.0[row * STRIDE + column] += x_sign * y_sign * x_share * y_share;
                    }
                }
            }
        }
    }

    /// One path for each shade, with a stroke for each run of cells.
    pub fn draw(&self) -> String {
        let mut paths = SHADES.map(|_| String::new());
        let mut fullness = [0.0; COLUMNS];
        for (row, differences) in self.0.chunks(STRIDE).take(ROWS).enumerate() {
            let mut sum = 0.0;
            for (cell, difference) in fullness.iter_mut().zip(differences) {
                sum += difference;
                *cell += sum;
            }
            let (mut x, y) = (LEFT, TOP + CELL * (row as f64 + 0.5));
            for run in fullness.map(shade).chunk_by(|a, b| a == b) {
                let width = CELL * run.len() as f64;
                if let Some(shade) = run[0] {
                    paths[shade] += &format!("M{x} {y}h{width}");
                }
                x += width;
            }
        }
        let path = |(path, shade): (&String, &str)| {
            format!(
                "<path class=\"merged\" stroke=\"{shade}\" stroke-width=\"{CELL}\" \
                 shape-rendering=\"crispEdges\" d=\"{path}\"/>\n"
            )
        };
        paths.iter().zip(SHADES).filter(|(path, _)| !path.is_empty()).map(path).collect()
    }
}

/// The two cells between which an edge at `pixels` is shared, each with its share.
fn straddle(pixels: f64) -> [(usize, f64); 2] {
    let cells = pixels.max(0.0) / CELL;
    [(cells as usize, 1.0 - cells.fract()), (cells as usize + 1, cells.fract())]
}

fn shade(fullness: f64) -> Option<usize> {
    (fullness > EMPTY).then(|| ((fullness * SHADES.len() as f64) as usize).min(SHADES.len() - 1))
}
