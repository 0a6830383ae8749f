//! Steps through a trace: a tensor is copied in at its birth, and out and checked at its death.

use alloc::string::ToString;
use alloc::vec::Vec;

use vtcm::dma::{Cache, Descriptor, Dma, Engine};
use vtcm::{Buffer, Layout, Pool, Result, Scope, Span};
use vtcm_testkit::Rng;

use crate::store::{Held, Store};
use crate::{Job, Report, SEGMENT, Shortfall};

const MAP_CELLS: usize = 256;
const RING: usize = 16;

/// Runs its argument, and returns the packets that it took.
pub type PacketCounter = fn(&mut dyn FnMut()) -> u32;

/// At equal times, deaths come first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Death,
    Birth,
}

struct Executor<'pool> {
    pool: &'pool Pool<'pool>,
    store: Store<'pool>,
    /// Where a tensor is in DDR, on its way in or out.
    staging: Buffer<'pool>,
    dma: Option<Dma<'pool>>,
    counter: Option<PacketCounter>,
    report: Report,
}

/// Runs `job` in `pool`, which has a DDR heap and a slot for each segment, and on `engine` if it
/// asks for DMA. It calls `alive` now and then, so that a long run is not taken for a hang.
///
/// # Errors
/// Any refusal by the library other than VTCM running out, which the report tells of.
pub fn execute(
    job: &Job,
    pool: &Pool<'_>,
    engine: Engine,
    counter: Option<PacketCounter>,
    alive: fn(),
) -> Result<Report> {
    let mut events: Vec<_> = (job.tensors.iter().enumerate())
        .flat_map(|(index, t)| [(t.lower, Event::Birth, index), (t.upper, Event::Death, index)])
        .collect();
    events.sort_unstable();

    let largest = job.tensors.iter().map(|tensor| tensor.size).max().unwrap_or(0);
    let staging = Layout::flat(largest.clamp(1, job.vtcm as u64) as usize)?;
    let staging = pool.alloc_in(Scope::Ddr, staging)?;
    let report = Report { map: pool.map(MAP_CELLS).to_string(), ..Report::default() };
    let mut ring = [Descriptor::EMPTY; RING];
    let dma = job.dma.then(|| Dma::new(engine, &mut ring)).transpose()?;
    let mut executor = Executor { pool, store: Store::new(pool), staging, dma, counter, report };
    for (done, (_, event, tensor)) in events.into_iter().enumerate() {
        if done % 64 == 0 {
            alive();
        }
        let size = job.tensors[tensor].size;
        if event == Event::Death {
            executor.death(tensor)?;
        } else if size > job.vtcm as u64 || !executor.birth(tensor, size as usize)? {
            let needed = executor.store.needed() + size.next_multiple_of(SEGMENT as u64);
            executor.report.shortfall = Some(Shortfall { tensor, needed });
            break;
        }
    }
    executor.report.dma_descriptors = executor.dma.as_ref().map_or(0, Dma::descriptor_count);
    Ok(executor.report)
}

impl Executor<'_> {
    /// Returns whether the tensor fits.
    fn birth(&mut self, tensor: usize, size: usize) -> Result<bool> {
        if size == 0 {
            return Ok(true);
        }
        let mut buffer = if let Some(idle) = self.store.reuse(size) {
            self.report.reused += 1;
            idle
        } else if let Some(new) = self.store.allocate(size)? {
            self.note_peak();
            new
        } else {
            return Ok(false);
        };
        Rng::new(tensor as u64).fill(&mut self.staging.as_mut_slice()?[..size]);
        self.report.packets +=
            count(self.counter, || copy(&mut self.dma, &mut buffer, &self.staging, size))?;
        self.store.live.insert(tensor, Held { buffer, size });
        Ok(true)
    }

    fn death(&mut self, tensor: usize) -> Result<()> {
        self.report.tensors += 1;
        let Some(Held { mut buffer, size }) = self.store.live.remove(&tensor) else {
            return Ok(());
        };
        // What went in may still be there, and must not pass for what came out.
        self.staging.view_mut(..size)?.fill(0)?;
        self.report.packets +=
            count(self.counter, || copy(&mut self.dma, &mut self.staging, &buffer, size))?;

        let (mut expected, mut rng) = ([0; SEGMENT], Rng::new(tensor as u64));
        for found in self.staging.as_slice()?[..size].chunks(SEGMENT) {
            let expected = &mut expected[..found.len()];
            rng.fill(expected);
            let wrong = found.iter().zip(expected).filter(|(found, expected)| found != expected);
            self.report.mismatches += wrong.count() as u64;
        }
        self.report.bytes_verified += size as u64;

        if self.counter.is_some() {
            self.count_memcpy(&mut buffer, size)?;
        }
        self.store.retire(buffer);
        Ok(())
    }

    /// Moves a dead tensor in and out again, with one `memcpy` for each run of bytes.
    fn count_memcpy(&mut self, buffer: &mut Buffer<'_>, size: usize) -> Result<()> {
        let (mut payload, mut staging) = (buffer.view_mut(..size)?, self.staging.as_mut_slice()?);
        for piece in payload.pieces_mut()? {
            let part;
            (part, staging) = staging.split_at_mut(piece.len());
            self.report.memcpy_packets += count(self.counter, || memcpy(piece, part))?;
            self.report.memcpy_packets += count(self.counter, || memcpy(part, piece))?;
        }
        Ok(())
    }

    fn note_peak(&mut self) {
        let used = self.pool.stats().used as u64;
        if used > self.report.peak_bytes {
            self.report.peak_bytes = used;
            self.report.map = self.pool.map(MAP_CELLS).to_string();
        }
    }
}

/// DMA goes past the cache, so each copy also takes its flushes and invalidates.
fn copy(dma: &mut Option<Dma<'_>>, dst: &mut Span, src: &Span, len: usize) -> Result<()> {
    match dma {
        Some(dma) => {
            dma.scope(|queue| queue.with_cache(Cache::Bypass).copy(dst, src, len).map(drop))
        }
        None => dst.copy_from(src, len),
    }
}

fn memcpy(to: &mut [u8], from: &[u8]) -> Result<()> {
    to.copy_from_slice(from);
    Ok(())
}

fn count(counter: Option<PacketCounter>, mut work: impl FnMut() -> Result<()>) -> Result<u64> {
    let Some(counter) = counter else { return work().map(|()| 0) };
    let mut result = Ok(());
    let packets = counter(&mut || result = work());
    result.map(|()| packets.into())
}
