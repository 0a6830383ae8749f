//! Checks of the CMake build, made from outside as a user would.

mod configuring;
mod project;
mod rebuilding;
mod symbols;
mod ways;

pub use configuring::{follows_the_compiler, ignores_the_users_rust_flags, says_what_is_missing};
pub use rebuilding::follows_the_sources;
pub use ways::{links_for_cortex_m, on_hexagon, on_the_host};
