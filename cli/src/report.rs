//! What a command found, as a summary or as JSON.

use std::cmp::Reverse;
use std::fmt;

use serde_json::{Value, json};
use vtcm::plan::Status;

use crate::model::Model;
use crate::text::{bytes, count, printable};
use crate::traffic::Traffic;

/// The version of the JSON keys and of the generated code. Additions do not change it.
pub const FORMAT_VERSION: u32 = 1;
const CROWD_IN_SUMMARY: usize = 8;

/// What a command prints, as a summary or as JSON.
pub trait Answer: fmt::Display {
    fn fits(&self) -> bool;
    fn json(&self) -> Value;
}

pub struct Report<'a> {
    pub model: &'a Model,
    pub status: Status,
    /// The answer, in a few words.
    pub verdict: String,
    pub capacity: Option<usize>,
    /// `None` if there is no layout to measure.
    pub peak: Option<usize>,
    pub lower_bound: usize,
    /// The command's own JSON keys.
    pub details: Vec<(&'static str, Value)>,
    pub failure: Option<Failure>,
    /// What a schedule costs.
    pub traffic: Option<Traffic>,
    pub notes: Vec<String>,
}

/// The moment at which the tensors do not fit.
pub struct Failure {
    pub step: usize,
    pub cause: String,
    /// The tensors that take space then, each with the bytes that it takes.
    pub alive: Vec<(usize, usize)>,
}

impl Report<'_> {
    /// The tensors alive at the failure, largest first, and the bytes that they take.
    fn crowd(&self, failure: &Failure) -> (Vec<usize>, usize) {
        let mut crowd: Vec<usize> = failure.alive.iter().map(|&(index, _)| index).collect();
        crowd.sort_by_key(|&index| Reverse(self.model.tensors[index].size()));
        (crowd, failure.alive.iter().map(|&(_, bytes)| bytes).sum())
    }

    fn failure_json(&self, failure: &Failure) -> Value {
        let Failure { step, cause, .. } = failure;
        let (crowd, load) = self.crowd(failure);
        let alive = crowd.iter().map(|&index| self.model.row(index)).map(
            |row| json!({"id": row.id, "lower": row.lower, "upper": row.upper, "size": row.size}),
        );
        json!({"step": step, "cause": cause, "load_bytes": load, "alive": Value::from_iter(alive)})
    }

    fn write_failure(&self, f: &mut fmt::Formatter<'_>, failure: &Failure) -> fmt::Result {
        let (crowd, load) = self.crowd(failure);
        writeln!(f, "\nAt step {}, {}.", failure.step, failure.cause)?;
        writeln!(f, "Alive then: {}, {}", count(crowd.len(), "tensor"), bytes(load))?;
        let (shown, rest) = crowd.split_at(crowd.len().min(CROWD_IN_SUMMARY));
        for row in shown.iter().map(|&index| self.model.row(index)) {
            let (id, size) = (printable(&row.id), row.size);
            writeln!(f, "  {size:>10} B  {id}, steps [{}, {})", row.lower, row.upper)?;
        }
        if !rest.is_empty() {
            let size: u64 = rest.iter().map(|&index| self.model.row(index).size).sum();
            writeln!(f, "  {size:>10} B  in {} more", rest.len())?;
        }
        Ok(())
    }
}

impl Answer for Report<'_> {
    fn fits(&self) -> bool {
        self.status == Status::Fits
    }

    fn json(&self) -> Value {
        let mut object = json!({
            "format_version": FORMAT_VERSION,
            "status": match self.status {
                Status::Fits => "fits",
                Status::Infeasible => "does_not_fit",
                Status::Unknown => "unknown",
            },
            "tensors": self.model.tensors.len(),
            "capacity_bytes": self.capacity,
            "peak_bytes": self.peak,
            "lower_bound_bytes": self.lower_bound,
        });
        for (key, value) in &self.details {
            object[*key] = value.clone();
        }
        for (key, value) in self.traffic.iter().flat_map(Traffic::json) {
            object[key] = value;
        }
        object["failure"] = self.failure.as_ref().map(|failure| self.failure_json(failure)).into();
        object["notes"] = self.notes.clone().into();
        object
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", printable(self.model.trace().name()), self.verdict)?;
        writeln!(f, "  tensors      {}", self.model.tensors.len())?;
        let sizes = [
            ("capacity", self.capacity),
            ("peak", self.peak),
            ("lower bound", Some(self.lower_bound).filter(|_| self.traffic.is_none())),
        ];
        for (label, size) in sizes {
            if let Some(size) = size {
                writeln!(f, "  {label:<12} {}", bytes(size))?;
            }
        }
        if let Some(traffic) = &self.traffic {
            traffic.fmt(f)?;
        }
        if let Some(failure) = &self.failure {
            self.write_failure(f, failure)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}
