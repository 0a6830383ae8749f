//! Tensor transfers.

mod errors;
mod properties;
mod simulated;
