//! Offsets for tensors whose lifetimes are known ahead.
//!
//! A [`Planner`] finds offsets, [`Plan::check`] proves that they are safe, and an
//! [`Arena`](crate::Arena) lends the tensors at run time. Tensors that do not fit follow a
//! [`Schedule`], which an [`Executor`](crate::executor::Executor) runs. Nothing here needs a heap or recurses.
//!
//! ```
//! use vtcm::plan::{Plan, Planner, Status, Tensor};
//!
//! let tensors = [Tensor::new(0..2, 4096), Tensor::new(1..3, 1024), Tensor::new(2..4, 4096)];
//! let mut offsets = [0; 3];
//! let mut scratch = [0; Planner::scratch_len(3)];
//!
//! let outcome = Planner::new(&tensors).with_capacity(8192).run(&mut offsets, &mut scratch)?;
//! assert_eq!((outcome.status, outcome.peak), (Status::Fits, 5120));
//! assert!(outcome.is_optimal());
//!
//! let plan = Plan::check(&tensors, &offsets, &mut scratch)?;
//! assert_eq!(plan.peak(), 5120);
//! # Ok::<(), vtcm::Error>(())
//! ```

mod check;
mod schedule;
mod search;
mod sort;
mod tensor;

pub use check::Plan;
pub(crate) use check::{Blocks, sweep};
pub use schedule::{Schedule, Use};
pub use search::{Outcome, Planner, Status};
pub use tensor::Tensor;

pub use crate::error::PlanError;
