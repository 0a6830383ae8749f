//! Tensor transfers.

mod errors;
mod extremes;
mod properties;
mod simulated;
