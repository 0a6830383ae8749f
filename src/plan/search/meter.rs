//! The budget of nodes, and the caller's view of the search.

use core::ops::ControlFlow;

use super::Outcome;

const NODES_BETWEEN_REPORTS: u64 = 4096;

pub(super) struct Meter<'a> {
    pub outcome: Outcome,
    /// The most that `outcome.nodes` may reach.
    budget: u64,
    next_report: u64,
    progress: &'a mut dyn FnMut(&Outcome) -> ControlFlow<()>,
}

impl<'a> Meter<'a> {
    pub fn new(
        outcome: Outcome,
        budget: u64,
        progress: &'a mut dyn FnMut(&Outcome) -> ControlFlow<()>,
    ) -> Self {
        Self { outcome, budget, next_report: 0, progress }
    }

    pub fn left(&self) -> u64 {
        self.budget - self.outcome.nodes
    }

    /// Lowers what is left to at most `nodes`.
    pub fn cap(&mut self, nodes: u64) {
        self.budget = self.outcome.nodes + nodes.min(self.left());
    }

    /// The count of nodes after `nodes` more.
    pub fn after(&self, nodes: u64) -> u64 {
        self.outcome.nodes.saturating_add(nodes)
    }

    /// Takes `nodes` from the budget, unless they are not there or the caller says to stop.
    pub fn spend(&mut self, nodes: u64) -> bool {
        if self.outcome.nodes >= self.next_report {
            self.report();
        }
        let granted = nodes <= self.left();
        self.outcome.nodes += if granted { nodes } else { 0 };
        granted
    }

    /// Shows the caller the outcome so far. False if it says to stop.
    #[inline(never)]
    pub fn report(&mut self) -> bool {
        self.next_report = self.after(NODES_BETWEEN_REPORTS);
        let go_on = (self.progress)(&self.outcome).is_continue();
        if !go_on {
            self.cap(0);
            self.next_report = u64::MAX;
        }
        go_on
    }
}
