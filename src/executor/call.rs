//! What a program's kernel gets. The C header is generated from this file too.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::ffi::{CStr, c_char, c_void};
use core::ops::Deref;
use core::{fmt, ptr, slice};

use crate::arch::user_dma;
use crate::element::Element;
use crate::error::{CastError, ProgramError, Result};
use crate::program::{OpInfo, Tables, TensorInfo};

/// The part of one tensor that a call has, in VTCM. Each array counts rows, columns and channels.
///
/// Element `(i, j, k)` of the band is element `j * pitch + k` of its row `i`. That is so whether the tensor
/// is whole, in a ring or in tiles. An input may have no elements, if the call needs none.
#[derive(Debug)]
#[non_exhaustive]
#[repr(C)]
pub struct Band {
    /// Row `i` starts `rows[i]` bytes after this. Do not write an input.
    pub(super) data: *mut c_void,
    /// An entry for each row. Rows need not be in order, or adjacent.
    pub(super) rows: *const u32,
    /// The whole tensor. It is null for an operand that is left out.
    pub(super) tensor: *const TensorInfo,
    /// The elements from one column to the next.
    pub pitch: usize,
    /// Where its first element is in the tensor.
    pub start: [usize; 3],
    /// Its size, with any halo.
    pub extent: [usize; 3],
    /// The padding: how far the windows of the output's band reach before the tensor's start. It is 0 for
    /// the rows of a batch, which are those of whole images: their padding is in the operator.
    pub before: [usize; 3],
    /// How far they reach past its end.
    pub after: [usize; 3],
}

// SAFETY: a shared band only reads memory that nothing writes meanwhile.
unsafe impl Sync for Band {}

/// One call of a program's kernel, which is to write all of each output's band. It lasts until the kernel
/// returns.
#[repr(C)]
pub struct Call {
    /// What to compute.
    pub(super) op: *const OpInfo,
    /// That operator's index in the program.
    pub(super) index: usize,
    /// `op->input_count` bands.
    pub(super) inputs: *const Band,
    /// `op->output_count` bands. None shares a byte with another operand.
    pub(super) outputs: *const Band,
    /// Null, unless the operator reduces all rows and columns. Then it has one row with four bytes for each
    /// channel, or eight for wider elements, which last from call to call. The output is written in the last.
    pub(super) sums: *const Band,
    /// With sums: whether this call is the first for its channels.
    pub(super) is_first: u32,
    /// With sums: whether it is the last.
    pub(super) is_last: u32,
    /// The VTCM that `vtcm compile --scratch` kept for this kind, on a vector, or else null. It holds
    /// anything.
    pub(super) scratch: *mut c_void,
    /// Its bytes.
    pub(super) scratch_size: usize,
    /// `op->integer_count` attributes, whose meaning the operator's kind gives.
    pub(super) integers: *const i32,
    /// The file's name for the operator. Attributes that its kind leaves unsaid follow, as ` name=1,2`.
    pub(super) text: *const c_char,
    /// This and the rest are the library's own.
    pub(super) tables: *const c_void,
    pub(super) taken: Cell<u32>,
    pub(super) is_hardware: u32,
}

/// A band that the kernel writes.
#[derive(Debug)]
pub struct BandMut<'a>(&'a Band);

impl Band {
    /// An operand that is left out.
    pub(super) const ABSENT: Self = Self {
        data: ptr::null_mut(),
        rows: ptr::null(),
        tensor: ptr::null(),
        pitch: 0,
        start: [0; 3],
        extent: [0; 3],
        before: [0; 3],
        after: [0; 3],
    };

    /// The whole tensor.
    #[inline]
    pub fn tensor(&self) -> &TensorInfo {
        // SAFETY: a band that is lent has a tensor, in tables that outlive the call.
        unsafe { &*self.tensor }
    }

    /// Row `row` of the band, from its first element to its last.
    ///
    /// # Errors
    /// [`ProgramError::NoSuchRow`], or a [`CastError`] if the bytes are not whole, aligned elements.
    #[inline]
    pub fn row<T: Element>(&self, row: usize) -> Result<&[T]> {
        // SAFETY: the checker has proved that the row is in VTCM and that no transfer writes it.
        self.elements(row).map(|elements| unsafe { &*elements })
    }

    #[inline(always)]
    pub(super) fn elements<T>(&self, row: usize) -> Result<*mut [T]> {
        let [rows, columns, channels] = self.extent;
        if row >= rows {
            return Err(ProgramError::NoSuchRow { row, rows }.into());
        }
        // SAFETY: the table has an entry for each row.
        let start =
            self.data.wrapping_byte_add(unsafe { *self.rows.add(row) } as usize).cast::<T>();
        let (len, size) = (
            ((columns - 1) * self.pitch + channels) * self.tensor().element_size(),
            size_of::<T>(),
        );
        if !start.is_aligned() {
            return Err(CastError::Misaligned { addr: start.addr(), align: align_of::<T>() }.into());
        } else if !len.is_multiple_of(size) {
            return Err(CastError::PartialElement { len, size }.into());
        }
        Ok(ptr::slice_from_raw_parts_mut(start, len / size))
    }
}

impl BandMut<'_> {
    /// As [`Band::row`], to write it.
    ///
    /// # Errors
    /// As for that.
    #[inline]
    pub fn row_mut<T: Element>(&mut self, row: usize) -> Result<&mut [T]> {
        // SAFETY: no other operand or transfer has the band's rows, and it is lent once.
        self.0.elements(row).map(|elements| unsafe { &mut *elements })
    }

    /// Every row at once, as for sharing them among threads.
    pub fn rows_mut<T: Element>(&mut self) -> impl Iterator<Item = Result<&mut [T]>> {
        let band = self.0;
        // SAFETY: as in `row_mut`, and each row has a slot of its own.
        (0..band.extent[0]).map(|row| band.elements(row).map(|elements| unsafe { &mut *elements }))
    }
}

impl Deref for BandMut<'_> {
    type Target = Band;

    #[inline]
    fn deref(&self) -> &Band {
        self.0
    }
}

impl Call {
    /// What to compute.
    #[inline]
    pub fn operator(&self) -> &OpInfo {
        // SAFETY: it is in tables that outlive the call.
        unsafe { &*self.op }
    }

    /// That operator's index in the program.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// The band of the input at `position`.
    ///
    /// # Errors
    /// [`ProgramError::NoSuchInput`] if there is none, as for a bias that is left out.
    #[inline]
    pub fn input(&self, position: usize) -> Result<&Band> {
        // SAFETY: there are so many bands.
        let inputs =
            unsafe { slice::from_raw_parts(self.inputs, self.operator().input_count as usize) };
        let band = inputs.get(position).filter(|band| !band.tensor.is_null());
        Ok(band.ok_or(ProgramError::NoSuchInput { position })?)
    }

    /// The band of the output at `position`, which can be taken once in a call.
    ///
    /// # Errors
    /// [`ProgramError::NoSuchOutput`].
    #[inline]
    pub fn output(&self, position: usize) -> Result<BandMut<'_>> {
        self.take(position, position < self.operator().output_count as usize)
    }

    /// The whole tensor of the output at `position`, without taking its band.
    #[inline]
    pub fn output_tensor(&self, position: usize) -> Option<&TensorInfo> {
        // SAFETY: there are so many bands, and a tensor is null or in tables that outlive the call.
        unsafe {
            let outputs =
                slice::from_raw_parts(self.outputs, self.operator().output_count as usize);
            outputs.get(position)?.tensor.as_ref()
        }
    }

    /// Whether the operator reduces all rows and columns, a band at a time, with [sums](Self::sums).
    #[inline]
    pub fn has_sums(&self) -> bool {
        !self.sums.is_null()
    }

    /// The running sums of an operator that reduces all rows and columns, which can be taken once. They
    /// are one row, with four bytes for each channel, or eight for wider elements.
    ///
    /// # Errors
    /// [`ProgramError::NoSuchOutput`].
    #[inline]
    pub fn sums(&self) -> Result<BandMut<'_>> {
        self.take(self.operator().output_count as usize, !self.sums.is_null())
    }

    /// With [sums](Self::sums): whether this call is the first for its channels, and so has to clear them.
    #[inline]
    pub fn is_first(&self) -> bool {
        self.is_first != 0
    }

    /// With [sums](Self::sums): whether this call is the last for its channels, and so writes the output.
    #[inline]
    pub fn is_last(&self) -> bool {
        self.is_last != 0
    }

    /// The VTCM that `vtcm compile --scratch` kept for this kind, which can be taken once. It is one row
    /// of bytes that starts on a vector, and holds anything.
    ///
    /// # Errors
    /// [`ProgramError::NoSuchOutput`].
    #[inline]
    pub fn scratch(&self) -> Result<BandMut<'_>> {
        let OpInfo { output_count, sums_count, scratch_count, .. } = *self.operator();
        self.take((output_count + sums_count) as usize, scratch_count != 0)
    }

    /// The inputs, the outputs, and any sums and scratch.
    pub(super) fn bands(&self) -> &[Band] {
        let OpInfo { input_count, output_count, sums_count, scratch_count, .. } = *self.operator();
        let count = input_count + output_count + sums_count + scratch_count;
        // SAFETY: they are adjacent, and outlive the call.
        unsafe { slice::from_raw_parts(self.inputs, count as usize) }
    }

    /// The band that is `operand` after the first output, if that `exists`.
    #[inline(always)]
    fn take(&self, operand: usize, exists: bool) -> Result<BandMut<'_>> {
        let bit = 1_u32.wrapping_shl(operand as u32);
        // SAFETY: the outputs, the sums and the scratch are adjacent bands.
        let band = exists.then(|| unsafe { &*self.outputs.add(operand) });
        let band = band.filter(|band| !band.tensor.is_null() && self.taken.get() & bit == 0);
        let band = band.ok_or(ProgramError::NoSuchOutput { position: operand })?;
        self.taken.set(self.taken.get() | bit);
        Ok(BandMut(band))
    }

    /// The operator's whole-number attributes, whose meaning its [kind](crate::program::Op) gives.
    #[inline]
    pub fn integers(&self) -> &[i32] {
        // SAFETY: the checker has proved that they are in the tables.
        unsafe { slice::from_raw_parts(self.integers, self.operator().integer_count as usize) }
    }

    /// The file's name for the operator. Attributes that its kind leaves unsaid follow, as ` name=1,2`.
    pub fn text(&self) -> &str {
        let data =
            self.tables().data.get(self.operator().text_place as usize..).unwrap_or_default();
        let text = CStr::from_bytes_until_nul(bytemuck::must_cast_slice(data)).unwrap_or_default();
        text.to_str().unwrap_or_default()
    }

    /// The scale of `tensor` at `position` of its [`scale_axis`](TensorInfo::scale_axis), or its only one.
    /// The CPU reads it from the constants. It is NaN past the last.
    pub fn scale(&self, tensor: &TensorInfo, position: usize) -> f32 {
        match self.listed(tensor, tensor.scales_place, position) {
            Some(word) => word.map_or(f32::NAN, f32::from_le_bytes),
            None => tensor.scale,
        }
    }

    /// As [`scale`](Self::scale), for the zero point. It is 0 past the last.
    pub fn zero_point(&self, tensor: &TensorInfo, position: usize) -> i32 {
        match self.listed(tensor, tensor.zero_points_place, position) {
            Some(word) => word.map_or(0, i32::from_le_bytes),
            None => tensor.zero_point,
        }
    }

    /// Restarts the engine if a TLB miss has stopped it. It stands still until its thread polls, so
    /// call this now and then in a long kernel.
    #[inline]
    pub fn poll(&self) {
        if self.is_hardware != 0 {
            user_dma::poll();
        }
    }

    /// If `tensor` has a list at `place`, any entry at `position`.
    fn listed(&self, tensor: &TensorInfo, place: u32, position: usize) -> Option<Option<[u8; 4]>> {
        let (list, _) = self.tables().at(place)?.as_chunks();
        Some(list.get(position).copied().filter(|_| position < tensor.scale_count as usize))
    }

    fn tables(&self) -> &Tables<'_> {
        // SAFETY: they outlive the call.
        unsafe { &*self.tables.cast() }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("index", &self.index).field("text", &self.text()).finish()
    }
}
