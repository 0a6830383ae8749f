//! The tensors of a map, in a bounded number of bytes.

use std::collections::HashSet;
use std::ops::Range;

use super::axes::{Axes, BOTTOM};
use super::density::Density;
use super::escape;
use super::transfers::TILES;
use crate::model::{self, Model};
use crate::text;

const COLOURS: [&str; 7] =
    ["#7fb2e0", "#f3b562", "#86c9a0", "#c5a3dc", "#e8d66b", "#6fc7cf", "#eda0b0"];
/// A generous width for one character of a tensor's name, and the height that a name needs.
const NAME_CELL: (f64, f64) = (5.8, 11.0);
/// A map of more blocks than this merges those that are too small to see.
const MOST_BLOCKS_IN_FULL: usize = 10_000;
/// The side and the area, in pixels, below which a block is too small to see.
const LEAST_SIDE: f64 = 1.0;
const LEAST_AREA: f64 = 16.0;
/// Once the shapes fill this, later tensors are merged whatever their size.
const MOST_SHAPE_BYTES: usize = 4 << 20;

pub struct Tensors<'a> {
    model: &'a Model,
    axes: &'a Axes,
    is_crowded: bool,
    /// The tensors whose bytes others take.
    donors: HashSet<usize>,
    /// The colour of what is added, in place of one for each index.
    colour: Option<&'static str>,
    shapes: String,
    merged: Option<Density>,
}

impl<'a> Tensors<'a> {
    pub fn new(model: &'a Model, axes: &'a Axes, blocks: usize) -> Self {
        let is_crowded = blocks > MOST_BLOCKS_IN_FULL;
        let donors = model.tensors.iter().filter_map(|tensor| tensor.donor()).collect();
        Self { model, axes, is_crowded, donors, colour: None, shapes: String::new(), merged: None }
    }

    /// Draws the tensor at `index`, whose bytes are `blocks`.
    pub fn add(&mut self, index: usize, blocks: &[Range<usize>]) {
        let (axes, tensor) = (self.axes, self.model.tensors[index]);
        if tensor.size() == 0 {
            return;
        }
        let x = axes.x(tensor.steps().start)..axes.x(tensor.steps().end);
        let is_visible = |block: &Range<usize>| {
            let (width, height) = (x.end - x.start, BOTTOM - axes.y(block.len()));
            !self.is_crowded || (width.min(height) >= LEAST_SIDE && width * height >= LEAST_AREA)
        };
        let (visible, mut hidden): (Vec<_>, Vec<_>) = blocks.iter().cloned().partition(is_visible);
        if !visible.is_empty() {
            let place = match blocks {
                [whole] => format!("offset {}", whole.start),
                _ => format!("in {} blocks", blocks.len()),
            };
            let shape = self.shape(index, &visible, "tensor", &place);
            if self.shapes.len() + shape.len() <= MOST_SHAPE_BYTES {
                self.shapes += &shape;
            } else {
                hidden.extend(visible);
            }
        }
        for block in hidden {
            let y = axes.y(block.end)..axes.y(block.start);
            self.merged.get_or_insert_with(Density::new).add(x.clone(), y);
        }
    }

    /// Draws the stay at `index`, in the colour of the tensor that it holds, or else of tiles.
    pub fn add_stay(&mut self, index: usize, tensor: Option<usize>, block: Range<usize>) {
        self.colour = Some(tensor.map_or(TILES, |tensor| COLOURS[tensor % COLOURS.len()]));
        self.add(index, &[block]);
    }

    /// Draws a tensor that found no place. It is never merged.
    pub fn add_refused(&mut self, index: usize, block: Range<usize>) {
        self.shapes += &self.shape(index, &[block], "refused", "refused");
    }

    pub fn has_merged(&self) -> bool {
        self.merged.is_some()
    }

    pub fn draw(&self) -> String {
        self.merged.as_ref().map_or_else(String::new, Density::draw) + &self.shapes
    }

    fn shape(&self, index: usize, blocks: &[Range<usize>], class: &str, place: &str) -> String {
        let (axes, row, steps) =
            (self.axes, self.model.row(index), self.model.tensors[index].steps());
        let (id, size, colour) =
            (escape(&row.id), row.size, self.colour.unwrap_or(COLOURS[index % COLOURS.len()]));
        let mut svg = format!(
            "<g class=\"{class}\" fill=\"{colour}\"><title>{id}: {size} B, steps [{}, {}), {place}</title>",
            steps.start, steps.end
        );
        // A tensor takes over from its donor half way through the step that they share.
        let own_start = model::own_steps(&self.model.tensors[index]).start;
        let x = axes.x(steps.start).midpoint(axes.x(own_start));
        let own_end = steps.end - usize::from(self.donors.contains(&index));
        let width = axes.x(steps.end).midpoint(axes.x(own_end)) - x;
        let extent = |block: &Range<usize>| (axes.y(block.end), BOTTOM - axes.y(block.len()));
        for (y, height) in blocks.iter().map(extent) {
            // A sliver stays visible, and its outline does not hide it.
            let (width, height) = (width.max(0.4), height.max(0.6));
            let outline = (width.min(height) / 12.0).min(1.0);
            svg += &format!(
                "<rect x=\"{x:.2}\" y=\"{y:.2}\" width=\"{width:.2}\" height=\"{height:.2}\" \
             stroke-width=\"{outline:.1}\"/>"
            );
        }
        svg += "</g>\n";

        let (y, height) = blocks.iter().max_by_key(|block| block.len()).map_or((0.0, 0.0), extent);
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
}
