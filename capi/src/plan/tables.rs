//! The tables of a plan or a schedule, as `vtcm plan --header` writes them.

use vtcm::plan::{Plan, Schedule, Tensor, Use};

use crate::pointer::{self, check_reserved};
use crate::status::{Result, bad};
use crate::storage::{Storage, WORD};

/// For `VTCM_PLAN_STORAGE`. These numbers may change between releases.
pub const VTCM_PLAN_WORDS: usize = 128;
/// For `VTCM_PLAN_STORAGE`.
pub const VTCM_PLACE_WORDS: usize = 14;
/// For `VTCM_PLAN_STORAGE`.
pub const VTCM_USE_WORDS: usize = 4;

const _: () = {
    // A place also has an offset, a digest, and a little over two words of scratch for the check.
    assert!(size_of::<Tensor>() + 5 * WORD <= VTCM_PLACE_WORDS * WORD);
    assert!(size_of::<(usize, Use)>() <= VTCM_USE_WORDS * WORD);
};

/// What a step does with a tensor: its operator reads the stay, which already holds the tensor.
pub const VTCM_USE_READ: u32 = 0;
/// The tensor is copied from its home to the stay, and the operator reads that.
pub const VTCM_USE_FILL: u32 = 1;
/// The operator writes the stay.
pub const VTCM_USE_WRITE: u32 = 2;
/// The operator writes the stay, which is then copied to the tensor's home.
pub const VTCM_USE_SPILL: u32 = 3;
/// The operator reads the tensor's home, through the step's scratch. It has no stay.
pub const VTCM_USE_STREAM_IN: u32 = 4;
/// The operator writes the tensor's home, through the step's scratch. It has no stay.
pub const VTCM_USE_STREAM_OUT: u32 = 5;
/// The stay is the step's scratch. It has no tensor.
pub const VTCM_USE_SCRATCH: u32 = 6;
/// The operator reads and writes state, in a stay that already holds it.
pub const VTCM_USE_UPDATE: u32 = 7;
/// The same, after the state is copied from its home to the stay.
pub const VTCM_USE_FILL_UPDATE: u32 = 8;
/// The same as `VTCM_USE_UPDATE`, and the stay is then copied to the state's home.
pub const VTCM_USE_UPDATE_SPILL: u32 = 9;
/// An update with both copies.
pub const VTCM_USE_FILL_UPDATE_SPILL: u32 = 10;
/// The operator reads and writes the state's home, through the step's scratch. It has no stay.
pub const VTCM_USE_STREAM_UPDATE: u32 = 11;

/// Some bytes that a tensor has from step `lower` until before step `upper`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_place {
    /// Its first step.
    pub lower: usize,
    /// The step after its last.
    pub upper: usize,
    /// Its bytes.
    pub size: usize,
    /// Where they start.
    pub offset: usize,
    /// What `offset` must be a multiple of; by default 128.
    pub align: usize,
    /// What its size is padded to a multiple of; by default `align`.
    pub pad: usize,
    /// If it takes over the bytes of a place at that one's last step, one more than that place's
    /// index.
    pub replaces: usize,
    /// Zero.
    pub reserved: [usize; 1],
}

/// What one step of a schedule does with one tensor.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_use {
    /// The step.
    pub step: usize,
    /// A `VTCM_USE_` constant.
    pub action: u32,
    /// An index into `homes`.
    pub tensor: usize,
    /// An index into `stays`.
    pub stay: usize,
    /// Zero.
    pub reserved: [usize; 1],
}

/// A plan has only `stays`, one for each tensor. A schedule also has `homes` and `uses`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_tables {
    /// The places in VTCM.
    pub stays: *const vtcm_place,
    /// How many there are.
    pub stay_count: usize,
    /// Each tensor's place in DDR, which is empty if it never needs one.
    pub homes: *const vtcm_place,
    /// How many there are.
    pub home_count: usize,
    /// In order of step.
    pub uses: *const vtcm_use,
    /// How many there are.
    pub use_count: usize,
    /// Zero.
    pub reserved: [usize; 2],
}

impl vtcm_place {
    fn tensor(&self) -> Result<Tensor> {
        check_reserved(&self.reserved)?;
        let tensor = Tensor::new(self.lower..self.upper, self.size);
        let tensor = if self.align == 0 { tensor } else { tensor.align_to(self.align) };
        let tensor = if self.pad == 0 { tensor } else { tensor.pad_to(self.pad) };
        Ok(self.replaces.checked_sub(1).map_or(tensor, |donor| tensor.in_place_of(donor)))
    }
}

impl vtcm_use {
    fn checked(&self) -> Result<(usize, Use)> {
        let Self { step, action, tensor, stay, reserved } = *self;
        check_reserved(&reserved)?;
        let usage = match action {
            VTCM_USE_READ => Use::Read { tensor, stay },
            VTCM_USE_FILL => Use::Fill { tensor, stay },
            VTCM_USE_WRITE => Use::Write { tensor, stay },
            VTCM_USE_SPILL => Use::Spill { tensor, stay },
            VTCM_USE_STREAM_IN => Use::StreamIn { tensor },
            VTCM_USE_STREAM_OUT => Use::StreamOut { tensor },
            VTCM_USE_SCRATCH => Use::Tiles { stay },
            VTCM_USE_UPDATE..=VTCM_USE_FILL_UPDATE_SPILL => Use::Update {
                tensor,
                stay,
                fill: matches!(action, VTCM_USE_FILL_UPDATE | VTCM_USE_FILL_UPDATE_SPILL),
                spill: matches!(action, VTCM_USE_UPDATE_SPILL | VTCM_USE_FILL_UPDATE_SPILL),
            },
            VTCM_USE_STREAM_UPDATE => Use::StreamUpdate { tensor },
            _ => return Err(bad("action", action)),
        };
        Ok((step, usage))
    }
}

impl vtcm_tables {
    fn places(&self) -> usize {
        self.stay_count.saturating_add(self.home_count)
    }

    /// The words of `VTCM_PLAN_STORAGE`.
    pub(super) fn words(&self) -> usize {
        let uses = self.use_count.saturating_mul(VTCM_USE_WORDS).saturating_add(VTCM_PLAN_WORDS);
        self.places().saturating_mul(VTCM_PLACE_WORDS).saturating_add(uses)
    }

    /// Copies the tables into `storage`, and checks them. A plan comes as a schedule of no uses.
    ///
    /// # Safety
    /// Each table is null, or as long as stated.
    pub(super) unsafe fn checked(&self, storage: &mut Storage) -> Result<Schedule<'static>> {
        check_reserved(&self.reserved)?;
        let scratch = storage.many(Plan::scratch_len(self.places()), |_| 0)?;
        let mut plan = |places, count| {
            // SAFETY: the table is as long as stated.
            let places: &[vtcm_place] = unsafe { pointer::table(places, count) }?;
            let tensors = storage.collect(places.iter().map(vtcm_place::tensor))?;
            let offsets = storage.collect(places.iter().map(|place| Ok(place.offset)))?;
            Ok::<_, crate::status::Failure>(Plan::check(tensors, offsets, scratch)?)
        };
        let (stays, homes) =
            (plan(self.stays, self.stay_count)?, plan(self.homes, self.home_count)?);
        // SAFETY: the table is as long as stated.
        let uses = unsafe { pointer::table(self.uses, self.use_count) }?;
        let uses = storage.collect(uses.iter().map(vtcm_use::checked))?;
        Ok(Schedule::check(stays, homes, uses, scratch)?)
    }
}
