//! What each step needs. Only steps that use a tensor count, and they are numbered from 0 here.

use anyhow::{Result, ensure};
use vtcm::plan::Tensor;
use vtcm_trace::{Kind, Row, Trace};

use crate::{MAX_USES, Settings};

pub struct Steps<'a> {
    pub rows: &'a [Row],
    pub tensors: &'a [Tensor],
    /// Each step's number in the trace.
    pub numbers: Vec<usize>,
    /// For each tensor, the steps that use it. There is at least one.
    pub uses: Vec<Vec<usize>>,
    /// Whether a step's own tensors exceed the capacity.
    pub is_streamed: Vec<bool>,
    /// The bytes that a step needs whatever is spilled: its tensors, or its tiles.
    pub needs: Vec<usize>,
    /// The size and alignment of a streamed step's tiles.
    pub tiles: Tensor,
}

impl<'a> Steps<'a> {
    pub fn new(trace: &'a Trace, tensors: &'a [Tensor], settings: &Settings) -> Result<Self> {
        let rows = trace.rows();
        let count = |row: &Row| {
            if row.uses.is_empty() { row.upper - row.lower } else { row.uses.len() as u64 }
        };
        let total = rows.iter().map(count).fold(0, u64::saturating_add);
        ensure!(
            total <= MAX_USES,
            "{}: the tensors have {total} uses, and the limit for --spill is {MAX_USES}. A row \
             with no `uses` is used at every step of its life",
            trace.name()
        );
        let listed = |(row, tensor): (&Row, &Tensor)| match &row.uses[..] {
            [] => tensor.steps().collect(),
            uses => uses.iter().map(|&step| step as usize).collect(),
        };
        let mut uses: Vec<Vec<usize>> = rows.iter().zip(tensors).map(listed).collect();
        let mut numbers = uses.concat();
        numbers.sort_unstable();
        numbers.dedup();
        for step in uses.iter_mut().flatten() {
            *step = numbers.partition_point(|number| number < step);
        }

        let Settings { capacity, align, .. } = *settings;
        let tile_bytes = settings.tile_bytes.unwrap_or((capacity / 8).max(1));
        let tiles = Tensor::new(0..1, tile_bytes).align_to(align);
        let (mut needs, is_streamed) = (vec![0; numbers.len()], Vec::new());
        let mut steps =
            Self { rows, tensors, numbers, uses, is_streamed, needs: Vec::new(), tiles };
        for (tensor, uses) in steps.uses.iter().enumerate() {
            let unshared = uses.iter().skip(steps.donor(tensor).is_some().into());
            unshared.for_each(|&step| needs[step] += tensors[tensor].footprint());
        }
        steps.is_streamed = needs.iter().map(|&bytes| bytes > capacity).collect();
        steps.needs =
            needs.iter().map(|&it| if it > capacity { tiles.footprint() } else { it }).collect();
        let has_tiles = settings.tile_bytes.is_some() || steps.is_streamed.contains(&true);
        ensure!(
            !has_tiles || tiles.footprint() <= capacity,
            "tiles of {tile_bytes} B, aligned to {align} B, do not fit in {capacity} B: lower \
             --tile-bytes or --align, or raise --capacity"
        );
        Ok(steps)
    }

    /// The tensor whose bytes `tensor` takes, if the step that writes it is the last to read that.
    pub fn donor(&self, tensor: usize) -> Option<usize> {
        self.tensors[tensor].donor().filter(|&donor| {
            let is_read = self.uses[donor].len() > 1 || self.starts_in_ddr(donor);
            is_read && self.uses[donor].last() == self.uses[tensor].first()
        })
    }

    pub fn starts_in_ddr(&self, tensor: usize) -> bool {
        matches!(self.rows[tensor].kind, Some(Kind::Input | Kind::Weight | Kind::State))
    }

    pub fn is_state(&self, tensor: usize) -> bool {
        self.rows[tensor].kind == Some(Kind::State)
    }

    /// What each wait in DDR costs. Any use may change state, so that is spilled every time too.
    pub fn eviction_price(&self, tensor: usize) -> usize {
        self.tensors[tensor].footprint() * (1 + usize::from(self.is_state(tensor)))
    }

    /// What it costs to have a copy of `tensor` in DDR. One that has a kind is there anyway.
    pub fn spill_price(&self, tensor: usize) -> usize {
        if self.rows[tensor].kind.is_some() { 0 } else { self.tensors[tensor].footprint() }
    }
}
