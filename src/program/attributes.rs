//! The values of the integers that choose among a kind's variants. The C header is generated from this file too.
//
// The numbers are in stored tables, so new values go last.

/// The axes of a convolution's weights: output channels, input channels, height and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(i32)]
pub enum WeightOrder {
    /// TFLite's.
    Ohwi,
    /// ONNX's.
    Oihw,
    /// TFLite's, for a depthwise convolution.
    Hwo,
    /// ONNX's, for a transposed convolution.
    Iohw,
}

/// What a pad puts around its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(i32)]
pub enum PadMode {
    /// The real number in value 0.
    Constant,
    /// The nearest element.
    Edge,
    /// A mirror image that leaves out the edge.
    Reflect,
    /// A mirror image that repeats the edge.
    Symmetric,
    /// The other end.
    Wrap,
}

/// How a resize takes an element from between those of its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(i32)]
pub enum Interpolation {
    /// The one before.
    Floor,
    /// The one after.
    Ceiling,
    /// The nearer, or on a tie the one before.
    NearestDown,
    /// The nearer, or on a tie the one after.
    NearestUp,
    /// A blend of both.
    Linear,
}

/// Where position `x` of a resize's output is in its input, for an axis that goes from `n` to `m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(i32)]
pub enum Coordinates {
    /// `x * n / m`
    Asymmetric,
    /// `(x + 0.5) * n / m - 0.5`
    HalfPixel,
    /// `x * (n - 1) / (m - 1)`
    AlignCorners,
}
