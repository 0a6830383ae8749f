//! Which route each kind of transfer takes, with the least workspace and with the most.

use std::format;

use super::Memory::{Flat, Irregular, Segments};
use super::{FlatRoute, Geometry, IndexedRoute, PermuteRoute, Route};
use crate::arch::Workspace;
use crate::element::ElementType::{F16, F32};
use crate::layout::{Axes, Grid, Shape};
use crate::tensor::WORKSPACE_BYTES;

const SIZES: [usize; 2] = [Workspace::LEAST, WORKSPACE_BYTES];

#[test]
fn copies_take_these_routes() {
    let dense = Shape::matrix(64, 24);
    let (pitched, turned) = (dense.with_pitch(30), Shape::matrix(24, 64).transposed());
    let (long, column) = (Shape::vector(4096), Shape::matrix(64, 200).with_pitch(1).with_stride(0));
    for (dst, (element, src), expected) in [
        ((dense, Flat), (F16, (pitched, Flat)), "Flat/Rows Flat/Rows"),
        ((dense, Flat), (F16, (turned, Flat)), "Flat/Transpose Flat/Transpose"),
        ((Shape::matrix(64, 200), Flat), (F16, (column, Flat)), "Flat/Fills Flat/Fills"),
        ((long, Flat), (F16, (long.with_stride(3), Flat)), "Flat/Elements Flat/Elements"),
        ((long.with_stride(2), Flat), (F16, (long.with_stride(3), Flat)), "Flat/Elements Blocks"),
        ((long.with_stride(3), Segments), (F16, (long, Flat)), "Place Place"),
        ((long.with_stride(13), Segments), (F16, (long, Flat)), "Stream Place"),
        ((pitched, Segments), (F16, (pitched, Flat)), "Rows Rows"),
        ((dense, Segments), (F16, (dense.with_pitch(0), Flat)), "Rows Rows"),
        ((dense, Segments), (F16, (pitched, Flat)), "Stream StagedStream"),
        ((Shape::matrix(48, 32).with_pitch(40), Flat), (F16, (pitched, Flat)), "Stream Stream"),
        ((dense, Segments), (F16, (turned, Flat)), "Pieces Blocks"),
        ((dense, Irregular), (F16, (turned, Flat)), "Blocks Blocks"),
        ((dense, Flat), (F32, (dense, Flat)), "Convert Convert"),
        ((dense, Segments), (F32, (dense, Flat)), "ConvertStream ConvertStream"),
        ((dense, Flat), (F32, (pitched, Flat)), "ConvertStream ConvertStream"),
        ((dense, Flat), (F32, (turned, Flat)), "Blocks Blocks"),
    ] {
        let to = &Grid::new(F16, dst.0, 1 << 20).unwrap();
        let from = &Grid::source(element, src.0, 1 << 20).unwrap();
        let side = |grid, memory| Geometry { grid, addr: 0, memory };
        let names =
            SIZES.map(|size| match Route::choose(side(to, dst.1), side(from, src.1), size) {
                Route::Flat => format!("Flat/{:?}", FlatRoute::choose(to, from)),
                route => format!("{route:?}"),
            });
        assert_eq!(names.join(" "), expected, "from {element:?} {src:?} to {dst:?}");
    }
}

#[test]
fn permutations_and_gathers_take_these_routes() {
    use IndexedRoute::{Batches, Direct, EachRow, Parts};
    use PermuteRoute::{Boxes, LookUp, Planes};
    let halves = &Grid::dense(F16, 1 << 16);
    let side = |grid, memory| Geometry { grid, addr: 0, memory };
    for (lens @ [a, b, c, _], memory, expected) in [
        ([4, 5, 6, 1], Flat, [LookUp, LookUp]),
        ([4, 5, 6, 1], Segments, [Planes, Boxes]),
        ([14, 14, 20, 1], Flat, [Planes, Boxes]),
        ([64, 64, 3, 1], Flat, [Planes, Planes]),
        ([14, 140, 1, 1], Segments, [Planes, Planes]),
    ] {
        let axes = Axes { lens, steps: [[1, a, a * b, a * b * c], [b, 1, a * b, a * b * c]] };
        let choose =
            |size| PermuteRoute::choose(side(halves, memory), side(halves, Flat), &axes, b, size);
        assert_eq!(SIZES.map(choose), expected, "{lens:?} to {memory:?}");
    }
    let row = |element, columns| Grid::packed(element, 0, [100, columns]);
    for ((element, list), table, columns, expected) in [
        ((F16, Flat), Flat, 64, [Direct, Direct]),
        ((F32, Flat), Flat, 64, [Batches, Batches]),
        ((F16, Segments), Flat, 500, [Parts, Batches]),
        ((F32, Segments), Flat, 5000, [Parts, Parts]),
        ((F32, Irregular), Flat, 500, [EachRow, Batches]),
        ((F16, Flat), Segments, 64, [EachRow, EachRow]),
    ] {
        let grids = [row(element, columns), row(F16, columns)];
        let sides = [(&grids[0], list), (&grids[1], table)].map(|(grid, memory)| Geometry {
            grid,
            addr: 0,
            memory,
        });
        assert_eq!(SIZES.map(|size| IndexedRoute::choose(sides[0], sides[1], size)), expected);
    }
}
