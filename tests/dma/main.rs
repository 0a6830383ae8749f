//! DMA on the simulator's engine. `tests/suite` has what every engine runs.

mod failures;
mod threads;
