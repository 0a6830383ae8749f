//! Tensor operations against their floors: at named shapes, and over seeded ones.

mod job;
mod kinds;
mod named;
mod seeded;

use vtcm::tensor::ElementType::{self, F16, F32, I8, I16, I32, U8};

/// The types that HVX converts in any pair.
const NARROWER: [ElementType; 6] = [U8, I8, I16, I32, F16, F32];
