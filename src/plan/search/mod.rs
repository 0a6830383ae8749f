//! Looks for a low plan. Nothing relies on it for soundness: only the checker makes a `Plan`.

mod branch;
mod ceiling;
mod greedy;
mod meter;
mod outcome;
mod planner;
mod repair;
mod scratch;
mod sharing;
mod skyline;
mod solver;
mod strategy;
mod timeline;
mod valley;

pub use outcome::{Outcome, Status};
pub use planner::Planner;
