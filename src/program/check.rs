//! The program's checker. It plays the actions in order, and follows where each row is.
//!
//! The executor's unsafe code rests on it, so an index that misses is an error. Time is an action's place.

use super::ledger::{Ledger, Purpose};
use super::tables::{Holder, MAX_OPERANDS, NONE, Tables};
use super::{Action, Area, Home, OpInfo, Reached, Verb};
use crate::error::{Error, ProgramError, Result};
use crate::plan::{Blocks, Plan, sweep};

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub peak: usize,
    pub ddr_bytes: usize,
    pub read_bytes: u64,
    pub written_bytes: u64,
}

/// Why an action was refused. Each number is a tensor's index.
#[derive(Clone, Copy)]
enum Refusal {
    Damaged,
    NotThere(u32),
    OutOfTurn(u32),
}

use Refusal::{Damaged, NotThere, OutOfTurn};

struct Checker<'a> {
    tables: &'a Tables<'a>,
    buffers: &'a mut [Ledger],
    /// For the inputs, the outputs and the spilled tensors.
    homes: &'a mut [Ledger],
    time: u32,
    totals: Totals,
}

fn ledger_count(tables: &Tables<'_>) -> usize {
    tables.buffers.len() + tables.header.spills_end as usize
}

/// It is the same on every target, as if a word had 32 bits.
pub(super) fn scratch_len(tables: &Tables<'_>) -> usize {
    let count = ledger_count(tables);
    count.saturating_mul(size_of::<Ledger>() / 4).saturating_add(2 * count + count.div_ceil(32))
}

/// Plays every action of `tables`, whose records are valid.
#[inline(never)]
pub(super) fn play(tables: &Tables<'_>, scratch: &mut [usize]) -> Result<Totals> {
    let (needed, count) = (scratch_len(tables), ledger_count(tables));
    let too_small = Error::TableTooSmall { needed, entries: scratch.len() };
    let scratch = scratch.get_mut(..needed).ok_or(too_small)?;
    scratch.fill(0);
    let (for_sweep, rest) =
        scratch.split_at_mut_checked(Plan::scratch_len(count)).ok_or(too_small)?;
    let words =
        bytemuck::must_cast_slice_mut::<_, u32>(rest).get_mut(..count * size_of::<Ledger>() / 4);
    let ledgers = words.and_then(|words| bytemuck::try_cast_slice_mut::<_, Ledger>(words).ok());
    let ledgers = ledgers.and_then(|ledgers| ledgers.split_at_mut_checked(tables.buffers.len()));
    let (buffers, homes) = ledgers.ok_or(too_small)?;

    let mut checker = Checker { tables, buffers, homes, time: 0, totals: Totals::default() };
    checker.play_all().map_err(|refusal| {
        let word = tables.words.len() - tables.actions.len() + checker.time as usize;
        match refusal {
            Damaged => ProgramError::Damaged { word },
            NotThere(tensor) => ProgramError::NotThere { word, tensor: tensor as usize },
            OutOfTurn(tensor) => ProgramError::OutOfTurn { word, tensor: tensor as usize },
        }
    })?;
    let Checker { buffers, homes, totals, .. } = checker;
    let mut outputs = tables.outputs().iter().zip(homes.iter().skip(tables.inputs().len()));
    if let Some(output) = outputs.position(|(tensor, home)| !home.has(&Area::whole(tensor.extent)))
    {
        return Err(ProgramError::Unfinished { output }.into());
    }

    let in_vtcm = |index| {
        let (buffer, tensor) = tables.buffer(index)?;
        let start = buffer.offset as usize;
        Some((buffers.get(index)?.life(), start..start + tensor.bytes_of(buffer.extent)))
    };
    let in_ddr = |index: usize| match tables.home(index as u32)? {
        Home::Spilled { offset } => {
            Some((homes.get(index)?.life(), offset..offset + tables.tensors.get(index)?.bytes()))
        }
        _ => None,
    };
    let mut top = |len, blocks: Blocks<'_>| {
        sweep(len, blocks, for_sweep).unwrap_or(Err(too_small))?;
        Ok::<_, Error>((0..len).filter_map(blocks).fold(0, |top, (_, bytes)| top.max(bytes.end)))
    };
    Ok(Totals {
        peak: top(buffers.len(), &in_vtcm)?,
        ddr_bytes: top(homes.len(), &in_ddr)?,
        ..totals
    })
}

impl Checker<'_> {
    #[inline(never)]
    fn play_all(&mut self) -> Result<(), Refusal> {
        let (actions, mut settled) = (self.tables.actions, 0);
        while (self.time as usize) < actions.len() {
            let (action, next) = Action::decode(actions, self.time as usize).ok_or(Damaged)?;
            match action.verb {
                Verb::Wait => self.settle(core::mem::replace(&mut settled, next)).ok_or(Damaged)?,
                Verb::Load | Verb::Store => self.transfer(&action)?,
                Verb::Call => self.call(&action)?,
            }
            self.time = next as u32;
        }
        // The end is a wait too.
        self.settle(settled).ok_or(Damaged)
    }

    /// Ends the transfers that were queued from `place` on.
    #[inline(never)]
    fn settle(&mut self, mut place: usize) -> Option<()> {
        while place < self.time as usize {
            let action;
            (action, place) = Action::decode(self.tables.actions, place)?;
            if let Verb::Load | Verb::Store = action.verb {
                self.buffers.get_mut(action.index)?.settle(self.time);
                let tensor = self.tables.buffers.get(action.index)?.tensor as usize;
                self.homes.get_mut(tensor).into_iter().for_each(|home| home.settle(self.time));
            }
        }
        Some(())
    }

    #[inline(never)]
    fn transfer(&mut self, action: &Action) -> Result<(), Refusal> {
        let (buffer, tensor) = self.tables.buffer(action.index).ok_or(Damaged)?;
        let area = action.area.shared(&Area::whole(tensor.extent));
        if area.is_empty() || self.tables.home(buffer.tensor).is_none() {
            return Err(Damaged);
        }
        let (index, bytes) = (buffer.tensor, tensor.bytes_of(area.extent()) as u64);
        let ledger =
            entry(self.buffers, self.time, (action.index, buffer, Purpose::Tensor), &area)?;
        let home =
            self.homes.get_mut(index as usize).filter(|_| index >= self.tables.header.inputs_end);
        if action.verb == Verb::Load {
            if home.is_some_and(|home| !home.has(&area) || home.arriving.meets(&area)) {
                return Err(NotThere(index));
            }
            write(ledger, buffer, &area)?;
            ledger.arriving.add(&area);
            self.totals.read_bytes += bytes;
        } else {
            // A home is written once, so no load can be reading these bytes.
            let home = home.ok_or(OutOfTurn(index))?;
            home.add(area).ok_or(OutOfTurn(index))?;
            home.arriving.add(&area);
            home.touch(self.time);
            read(ledger, buffer, &area)?;
            ledger.leaving.add(&area);
            self.totals.written_bytes += bytes;
        }
        Ok(())
    }

    #[inline(never)]
    fn call(&mut self, action: &Action) -> Result<(), Refusal> {
        let operator = self.tables.operators.get(action.index).ok_or(Damaged)?;
        let loops = action.area.shared(&Area::whole(operator.loops));
        let ports = self.tables.ports(operator).filter(|_| !loops.is_empty()).ok_or(Damaged)?;
        let inputs = operator.input_count as usize;
        let outputs_end = inputs + operator.output_count as usize;
        let is_final = operator.sums_count == 0 || loops.ends_of(operator.loops)[1];
        let (mut lent, mut widest) = ([usize::MAX; MAX_OPERANDS], 4);
        for (position, port) in ports.iter().enumerate() {
            let purpose = match position.checked_sub(outputs_end) {
                None if port.buffer == NONE => continue,
                None => Purpose::Tensor,
                Some(0) if operator.sums_count != 0 => Purpose::Sums,
                Some(_) => Purpose::Scratch,
            };
            let reached = self.tables.reach(port, action.seconds >> position & 1, &loops);
            let Reached { index, buffer, tensor, area, .. } = reached.ok_or(Damaged)?;
            let (size, is_one_pixel) =
                (tensor.element_size(), buffer.is_ring != 0 && area.end[..2] == [1; 2]);
            let is_as_promised = match purpose {
                Purpose::Tensor if area.is_empty() => continue,
                Purpose::Tensor => true,
                Purpose::Sums => {
                    is_one_pixel
                        && area.extent() == [1, 1, loops.extent()[2]]
                        && area.start[2] == loops.start[2]
                        && size == widest
                }
                Purpose::Scratch => {
                    is_one_pixel && area.start == [0; 3] && !area.is_empty() && size == 1
                }
            };
            is_as_promised.then_some(()).ok_or(Damaged)?;
            let ledger = entry(self.buffers, self.time, (index, buffer, purpose), &area)?;
            let is_in_turn = match purpose {
                _ if position < inputs => {
                    widest = widest.max(size);
                    read(ledger, buffer, &area).map(|()| true)?
                }
                _ if lent.iter().take(position).any(|&other| other == index) => false,
                Purpose::Tensor if is_final => write(ledger, buffer, &area).map(|()| true)?,
                // Before the last call, the kernel may write anything to its output.
                Purpose::Tensor => {
                    let is_whole = buffer.is_ring != 0 && buffer.extent[0] >= tensor.extent[0];
                    is_whole
                        && ledger.arriving.is_idle()
                        && ledger.leaving.is_idle()
                        && ledger.written_of(&area) == 0
                }
                Purpose::Sums => accumulate(ledger, operator, &loops).is_some(),
                Purpose::Scratch => true,
            };
            *lent.get_mut(position).filter(|_| is_in_turn).ok_or(OutOfTurn(buffer.tensor))? = index;
        }
        Ok(())
    }
}

/// The ledger of a buffer that has room for `area`, and is used at `time`.
#[inline(always)]
fn entry<'a>(
    ledgers: &'a mut [Ledger],
    time: u32,
    (index, buffer, purpose): (usize, &Holder, Purpose),
    area: &Area,
) -> Result<&'a mut Ledger, Refusal> {
    let fits = area.extent().iter().zip(buffer.extent).all(|(&len, room)| len <= room);
    let ledger = ledgers.get_mut(index).filter(|_| fits).ok_or(Damaged)?;
    ledger.touch(time);
    ledger.serves(purpose).then_some(ledger).ok_or(Damaged)
}

#[inline(never)]
fn read(ledger: &Ledger, buffer: &Holder, area: &Area) -> Result<(), Refusal> {
    let is_in_place = match buffer.is_ring {
        0 => ledger.arriving.is_idle() && ledger.origin() == area.start,
        _ => {
            !ledger.arriving.meets(area)
                && ledger.top.saturating_sub(area.start[0]) <= buffer.extent[0]
        }
    };
    if is_in_place && ledger.has(area) { Ok(()) } else { Err(NotThere(buffer.tensor)) }
}

#[inline(never)]
fn write(ledger: &mut Ledger, buffer: &Holder, area: &Area) -> Result<(), Refusal> {
    let (slots, Ledger { arriving, leaving, top, .. }) = (buffer.extent[0], *ledger);
    let is_free = match buffer.is_ring {
        0 => {
            ledger.forget();
            arriving.is_idle() && leaving.is_idle()
        }
        // An older row than the ring holds would replace a newer one.
        _ => {
            !arriving.collides(area, slots)
                && !leaving.collides(area, slots)
                && top.saturating_sub(area.start[0]) <= slots
        }
    };
    is_free.then(|| ledger.add(*area)).flatten().ok_or(OutOfTurn(buffer.tensor))
}

/// Checks that the sums get each of the loops' positions once, with the first call first and the last call last.
/// Their ledger therefore records those positions, and not the sums' own.
#[inline(never)]
fn accumulate(sums: &mut Ledger, operator: &OpInfo, loops: &Area) -> Option<()> {
    let ([rows, columns, _], [is_first, is_last]) = (operator.loops, loops.ends_of(operator.loops));
    let over =
        |rows, columns| Area { start: [0, 0, loops.start[2]], end: [rows, columns, loops.end[2]] };
    (is_first || sums.has(&over(1, 1))).then_some(())?;
    sums.add(*loops)?;
    (!is_last || sums.has(&over(rows, columns))).then_some(())
}
