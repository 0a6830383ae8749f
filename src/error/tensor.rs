//! Why a permutation, a window or a tiling does not suit its tensors.

/// Why a permutation, a window or a tiling does not suit its tensors. Numbers count elements.
//
// A variant of four numbers would make `Error`, and so every `Result`, a word longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's text names its fields")]
pub enum TensorError {
    /// An order of `axes` names `axis` twice, or names one that does not exist.
    #[error("axis {axis} is repeated or out of range in an order of {axes} axes")]
    #[non_exhaustive]
    BadAxis { axis: usize, axes: usize },

    /// The dimensions multiply to `product`, which saturates, and the source has `elements`.
    #[error("the dimensions hold {product} elements, and the source has {elements}")]
    #[non_exhaustive]
    DimensionsDiffer { product: usize, elements: usize },

    /// A permutation was given a tensor whose `rows` of `columns` have gaps or are out of order.
    #[error(
        "a permutation needs adjacent elements, and those of a {rows} x {columns} tensor are not"
    )]
    #[non_exhaustive]
    NotDense { rows: usize, columns: usize },

    /// On `axis`, a window reaches to `end`, which saturates, and the tensor has only `size`.
    #[error("on axis {axis}, the window ends at {end}, past the tensor's {size}")]
    #[non_exhaustive]
    WindowOutside { axis: usize, end: usize, size: usize },

    /// On `axis`, which is 0 for rows and 1 for columns, a matrix has `len` and its tiles `tiled`.
    #[error("on axis {axis}, the matrix has {len} elements, and the tiles hold {tiled}")]
    #[non_exhaustive]
    MatrixDiffers { axis: usize, len: usize, tiled: usize },
}
