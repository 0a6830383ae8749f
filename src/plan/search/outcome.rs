//! What the planner found.

/// Whether the tensors fit the capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Status {
    /// The offsets fit. With no capacity, they always do.
    Fits,
    /// It is proved that no offsets fit.
    Infeasible,
    /// The budget was spent, or the caller stopped the search, with neither a fit nor a proof.
    Unknown,
}

/// The state of a search, during it or at its end. Sizes are sums of
/// [footprints](crate::plan::Tensor::footprint), in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the best offsets fit the capacity.
    pub status: Status,
    /// The memory that the best offsets need.
    pub peak: usize,
    /// The most that is alive at one step.
    pub max_load: usize,
    /// The first step at which `max_load` is alive.
    pub busiest_step: usize,
    /// No offsets need less: `max_load`, raised by pins and by what the search has proved.
    pub lower_bound: usize,
    /// The nodes spent from the budget.
    pub nodes: u64,
}

impl Outcome {
    /// Whether it is proved that no offsets have a lower peak.
    pub const fn is_optimal(&self) -> bool {
        self.peak == self.lower_bound
    }
}
