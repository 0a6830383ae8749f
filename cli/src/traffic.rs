//! What a schedule moves to and from DDR, for the summary, the JSON and the map.

use std::collections::HashMap;
use std::fmt;

use serde_json::{Value, json};
use vtcm_schedule::{Schedule, Stay};
use vtcm_trace::Kind;

use crate::model::Model;
use crate::text::{bytes, count, printable};

const OPERATORS_IN_SUMMARY: usize = 20;

pub struct Traffic {
    pub spill_bytes: usize,
    pub fill_bytes: usize,
    pub lower_bound: usize,
    /// Each streamed step, with the name of its operator.
    pub streamed: Vec<(usize, String)>,
    pub stays: Vec<Stay>,
}

impl Traffic {
    pub fn of(schedule: &Schedule, model: &Model) -> Self {
        // A trace does not name its operators, so each goes by a tensor that it writes, or else uses.
        let mut names = HashMap::new();
        for &(step, usage) in &schedule.tables.uses {
            let Some(row) = usage.tensor().map(|tensor| model.row(tensor)) else { continue };
            let is_written = step as u64 == *row.uses.first().unwrap_or(&row.lower)
                && !matches!(row.kind, Some(Kind::Input | Kind::Weight | Kind::State));
            if is_written || !names.contains_key(&step) {
                names.insert(step, &row.id);
            }
        }
        let name = |step| model.source.operators.get(step).or_else(|| names.get(&step).copied());
        let streamed = schedule.streamed_steps.iter();
        Self {
            spill_bytes: schedule.spill_bytes,
            fill_bytes: schedule.fill_bytes,
            lower_bound: schedule.traffic_lower_bound,
            streamed: streamed
                .map(|&step| (step, name(step).cloned().unwrap_or_default()))
                .collect(),
            stays: schedule.stays.clone(),
        }
    }

    pub fn total(&self) -> usize {
        self.spill_bytes + self.fill_bytes
    }

    pub fn json(&self) -> [(&'static str, Value); 5] {
        let operators =
            self.streamed.iter().map(|(step, name)| json!({"step": step, "name": name}));
        [
            ("spill_bytes", self.spill_bytes.into()),
            ("fill_bytes", self.fill_bytes.into()),
            ("traffic_lower_bound_bytes", self.lower_bound.into()),
            ("streamed_steps", self.streamed.len().into()),
            ("streamed_operators", operators.collect()),
        ]
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  spills       {}", bytes(self.spill_bytes))?;
        writeln!(f, "  fills        {}", bytes(self.fill_bytes))?;
        writeln!(f, "  traffic      {}", bytes(self.total()))?;
        writeln!(f, "  lower bound  {} of traffic", bytes(self.lower_bound))?;
        writeln!(f, "  streamed     {}", count(self.streamed.len(), "step"))?;
        let (shown, rest) = self.streamed.split_at(self.streamed.len().min(OPERATORS_IN_SUMMARY));
        for (step, name) in shown {
            writeln!(f, "    step {step:<5} {}", printable(name))?;
        }
        if !rest.is_empty() {
            writeln!(f, "    and {} more, which --json lists", rest.len())?;
        }
        Ok(())
    }
}
