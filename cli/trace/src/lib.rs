//! Tensor-lifetime traces.
