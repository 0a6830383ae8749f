//! Runs a program: its tables are one script, whose transfers and calls are of bands.
#![expect(unsafe_code)]

use core::cell::Cell;
use core::mem::MaybeUninit;
use core::ptr;

use super::runner::{Order, Runner, Script};
use super::{Band, Call, Traffic};
use crate::buffer::{Backing, Span, View};
use crate::dma::{Cache, Dma, Queue};
use crate::error::{Error, ProgramError, Result};
use crate::hook::{Access, RowTables};
use crate::layout::Scope;
use crate::program::{Action, Area, Home, MAX_OPERANDS, Program, Reached, Tables, Verb};
use crate::rows::{Rows, Run};
use crate::tiling::TileRows;

/// What the checker has ruled out.
const UNREACHABLE: Error = Error::Program(ProgramError::Damaged { word: 0 });

/// The memory of one inference.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "it is internal")]
pub struct ProgramMemory<'a> {
    /// For the buffers. It starts on a vector.
    pub vtcm: &'a Span,
    /// For the spilled tensors.
    pub ddr: &'a Span,
    /// The inputs, and then the outputs.
    pub ends: &'a dyn Fn(usize) -> Option<&'a Span>,
}

impl ProgramMemory<'_> {
    /// Refuses DDR, inputs and outputs that are too short for `program`, or are not adjacent bytes.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`], [`Error::NotContiguous`], or those of a yielded buffer.
    #[inline(never)]
    pub fn check(&self, program: &Program<'_>) -> Result<()> {
        check_flat(self.ddr, program.ddr_bytes())?;
        let mut ends = program.inputs().iter().chain(program.outputs()).enumerate();
        ends.try_for_each(|(index, it)| {
            check_flat((self.ends)(index).ok_or(UNREACHABLE)?, it.bytes())
        })
    }
}

#[inline(never)]
pub(super) fn check_flat(span: &Span, len: usize) -> Result<()> {
    span.raw().part(0, len)?.contiguous().map(drop)
}

/// How far one inference has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProgramRunner(pub(super) Runner);

impl ProgramRunner {
    /// Goes back to the first action, which needs nothing that is in VTCM.
    pub fn restart(&mut self) {
        self.0.rewind();
    }

    /// Goes on until the inference ends, or `kernel` gives true. Returns whether it has ended, and is then at
    /// the start again.
    ///
    /// # Errors
    /// Those of `kernel`, of the engine and of [`ProgramMemory::check`].
    ///
    /// # Safety
    /// The parts of `memory` that are written share no byte with the others, or with the program's. During
    /// the call, nothing else touches those parts or writes the others. Unless it was restarted, this ran the same
    /// program last.
    #[inline(always)]
    pub unsafe fn run<E: From<Error>>(
        &mut self,
        (program, memory): (&mut Program<'_>, &ProgramMemory<'_>),
        (dma, cache): (&mut Dma<'_>, Cache),
        mut kernel: impl FnMut(&Call) -> Result<bool, E>,
    ) -> Result<bool, E> {
        self.prepare(program, memory, (dma, cache))?;
        let script = BandScript {
            tables: &program.tables,
            memory,
            vtcm: memory.vtcm.raw().start().addr(),
            is_flushed: program.is_flushed,
            is_hardware: dma.is_hardware(),
        };
        let watch = dma.kernel_watch();
        // SAFETY: the same contract, and the memory is large enough. The kernel cannot keep a band.
        unsafe {
            // In a frame of their own, the bands are not on the stack under the transfers.
            self.0.run(
                &script,
                (dma, cache),
                #[inline(never)]
                |action| {
                    let mut bands = [const { MaybeUninit::uninit() }; MAX_OPERANDS];
                    let mut call = MaybeUninit::uninit();
                    let mut row_tables = watch.row_tables();
                    let call = script.lend(action, &mut bands, &mut row_tables, &mut call);
                    let call = call.ok_or(UNREACHABLE)?;
                    let _run =
                        watch.begin(|sheet| call.describe(sheet, script.vtcm, program.peak()));
                    if memory.vtcm.raw().hook().is_some() {
                        script.announce(call);
                    }
                    kernel(call)
                },
            )
        }?;
        let has_ended = self.0.settled >= program.tables.actions.len();
        if has_ended {
            self.restart();
        }
        Ok(has_ended)
    }

    #[inline(never)]
    fn prepare(
        &mut self,
        program: &mut Program<'_>,
        memory: &ProgramMemory<'_>,
        (dma, cache): (&Dma<'_>, Cache),
    ) -> Result<()> {
        check_flat(memory.vtcm, program.peak())?;
        memory.check(program)?;
        let tables = program.tables;
        if cache == Cache::Bypass && !core::mem::replace(&mut program.is_flushed, true) {
            dma.flush(&View::from(tables.constants));
            dma.flush(&View::from(bytemuck::must_cast_slice::<_, u8>(tables.data)));
        }
        // A kernel that failed may have added part of its band to the sums.
        if self.0.is_interrupted && self.has_open_sums(&tables) {
            self.restart();
        }
        Ok(())
    }

    /// Whether the first call that has not succeeded adds to earlier sums.
    #[cold]
    fn has_open_sums(&self, tables: &Tables<'_>) -> bool {
        let mut place = self.0.called;
        while let Some((action, next)) = Action::decode(tables.actions, place) {
            if let Some(operator) =
                tables.operators.get(action.index).filter(|_| action.verb == Verb::Call)
            {
                return operator.sums_count != 0 && !action.area.ends_of(operator.loops)[0];
            }
            place = next;
        }
        false
    }
}

struct BandScript<'a, 'm> {
    tables: &'a Tables<'a>,
    memory: &'a ProgramMemory<'m>,
    /// The address of the memory's VTCM.
    vtcm: usize,
    /// Whether the constants need no maintenance.
    is_flushed: bool,
    is_hardware: bool,
}

// Between two waits, the orders are apart by points 2 and 4 of `Program`.
impl Script for BandScript<'_, '_> {
    type Item = Action;

    #[inline(always)]
    fn order(&self, place: usize) -> (Order<Action>, usize) {
        let Some((action, next)) = Action::decode(self.tables.actions, place) else {
            return (Order::Stop, place);
        };
        match action.verb {
            Verb::Wait => (Order::Wait, next),
            Verb::Load | Verb::Store => (Order::Transfer(action), next),
            Verb::Call => (Order::Call(action), next),
        }
    }

    #[inline(never)]
    unsafe fn queue(
        &self,
        queue: Queue<'_, '_>,
        action: &Action,
        bytes: &mut Traffic,
    ) -> Result<()> {
        let (buffer, tensor) = self.tables.buffer(action.index).ok_or(UNREACHABLE)?;
        let (home, home_backing, is_flushed) = self.home(buffer.tensor).ok_or(UNREACHABLE)?;
        let (area, is_load) =
            (action.area.shared(&Area::whole(tensor.extent)), action.verb == Verb::Load);
        let [
            [mut left, columns, channels],
            [row, column, channel],
            [_, width, depth],
            [slots, room, pitch],
        ] = [area.extent(), area.start, tensor.extent, buffer.extent]
            .map(|it| it.map(|len| len as usize));
        let size = tensor.element_size();
        *(if is_load { &mut bytes.filled } else { &mut bytes.spilled }) +=
            (left * columns * channels * size) as u64;

        // In each pair, the home comes before the buffer.
        let (column_steps, row_steps) =
            ([depth * size, pitch * size], [width * depth * size, room * pitch * size]);
        let (mut slot, in_row) = buffer.locate(&area);
        let mut in_home = home + ((row * width + column) * depth + channel) * size;
        let (mut block, backings) =
            (TileRows::new(), [home_backing, self.memory.vtcm.raw().backing()]);
        // The rows of a ring may wrap, once.
        while left != 0 {
            let rows = left.min(slots - slot);
            let axes = [(channels, [size; 2]), (columns, column_steps), (rows, row_steps)];
            block.describe(size, axes.into_iter());
            let (len, count, pitches) = block.rows();
            let in_buffer =
                self.vtcm + buffer.offset as usize + slot * row_steps[1] + in_row * size;
            block.each_place([in_home, in_buffer], |[home, buffer]| {
                let sides = [
                    Rows { addr: home, pitch: pitches[0] },
                    Rows { addr: buffer, pitch: pitches[1] },
                ];
                let ([src, dst], [from, to]) = if is_load {
                    (sides, backings)
                } else {
                    ([sides[1], sides[0]], [backings[1], backings[0]])
                };
                // SAFETY: the rows are within the memory (point 1), and are the engine's until the next wait.
                unsafe { queue.submit_rows(Run { dst, src, len, count }, [to, from], is_flushed) }
            })?;
            (left, slot, in_home) = (left - rows, 0, in_home + rows * row_steps[0]);
        }
        Ok(())
    }
}

impl BandScript<'_, '_> {
    /// The address of a tensor in DDR, its kind of memory, and whether it has been flushed.
    #[inline(always)]
    fn home(&self, tensor: u32) -> Option<(usize, Backing, bool)> {
        let (span, offset) = match self.tables.home(tensor)? {
            Home::End { index } => ((self.memory.ends)(index)?, 0),
            Home::Spilled { offset } => (self.memory.ddr, offset),
            Home::Constant { bytes } => {
                let addr = bytes.as_ptr().expose_provenance();
                return Some((addr, Backing::unwatched(Scope::Ddr), self.is_flushed));
            }
        };
        Some((span.raw().start().addr() + offset, span.raw().backing(), false))
    }

    /// Describes the call of `action`, whose operands are ready.
    #[inline(never)]
    fn lend<'c>(
        &self,
        action: &Action,
        bands: &'c mut [MaybeUninit<Band>; MAX_OPERANDS],
        row_tables: &'c mut RowTables,
        call: &'c mut MaybeUninit<Call>,
    ) -> Option<&'c Call> {
        let tables = self.tables;
        let operator = tables.operators.get(action.index)?;
        let (loops, mut seconds) =
            (action.area.shared(&Area::whole(operator.loops)), action.seconds);
        let (inputs, mut scratch) = (operator.input_count as usize, (ptr::null_mut(), 0));
        for (band, port) in bands.iter_mut().zip(tables.ports(operator)?) {
            let band = match tables.reach(port, seconds & 1, &loops) {
                Some(reached) => band.write(self.band(&reached, row_tables)),
                None => band.write(Band::ABSENT),
            };
            (seconds, scratch) = (seconds >> 1, (band.data, band.extent[2]));
        }
        let first = bands.as_ptr().cast::<Band>();
        let (outputs, [is_first, is_last]) =
            (first.wrapping_add(inputs), loops.ends_of(operator.loops));
        let sums = outputs.wrapping_add(operator.output_count as usize);
        let (scratch, scratch_size) =
            if operator.scratch_count == 0 { (ptr::null_mut(), 0) } else { scratch };
        let in_data = |place: u32| tables.data.as_ptr().wrapping_add(place as usize);
        Some(call.write(Call {
            op: operator,
            index: action.index,
            inputs: first,
            outputs,
            sums: if operator.sums_count == 0 { ptr::null() } else { sums },
            is_first: is_first.into(),
            is_last: is_last.into(),
            scratch,
            scratch_size,
            integers: in_data(operator.integers_place).cast(),
            text: in_data(operator.text_place).cast(),
            tables: ptr::from_ref(tables).cast(),
            taken: Cell::new(0),
            is_hardware: self.is_hardware.into(),
        }))
    }

    #[inline(always)]
    fn band(
        &self,
        &Reached { buffer, tensor, area, before, after, .. }: &Reached<'_>,
        row_tables: &mut RowTables,
    ) -> Band {
        let (slot, in_row) = buffer.locate(&area);
        let addr = (self.vtcm + buffer.offset as usize)
            .wrapping_add(in_row.wrapping_mul(tensor.element_size()));
        // The checker knows nothing of an empty band's rows, so it has none.
        let extent = if area.is_empty() { [0; 3] } else { area.extent() };
        let widen = |numbers: [u32; 3]| numbers.map(|number| number as usize);
        Band {
            data: ptr::with_exposed_provenance_mut(addr),
            rows: row_tables.lend(
                self.tables.data,
                (buffer.row_table as usize).wrapping_add(slot),
                extent[0] as usize,
            ),
            tensor,
            pitch: buffer.extent[2] as usize,
            start: widen(area.start),
            extent: widen(extent),
            before: widen(before),
            after: widen(after),
        }
    }

    /// Tells the simulator that the kernel has borrowed its bands.
    fn announce(&self, call: &Call) {
        for (position, band) in call.bands().iter().enumerate() {
            let is_input = position < call.operator().input_count as usize;
            let access = if is_input { Access::Lend } else { Access::LendMut };
            for row in (0..band.extent[0]).filter_map(|row| band.elements::<u8>(row).ok()) {
                self.memory.vtcm.raw().backing().announce(access, row.addr(), row.len());
            }
        }
    }
}
