//! A run's kernels, waits and transfers in modelled time, for `VTCM_TIMELINE`.
//!
//! Each thread has a clock, which its kernels and waits move on, and an engine that does its transfers one
//! after another. Times are in nanoseconds.

mod file;
mod timing;

use std::string::String;
use std::sync::{Arc, Weak};
use std::vec::Vec;
use std::{env, format, thread_local};

use file::quoted;
use timing::Timing;

use super::counts::Counts;

thread_local! {
    /// It lasts as long as its thread.
    static LIFE: Arc<()> = Arc::default();
}

/// One thread, or several of which each ended before the next began.
#[derive(Default)]
struct Worker {
    life: Weak<()>,
    now: f64,
    /// When its engine will have done the transfers that are known to be over.
    engine_free: f64,
    /// When the wait began that its clock is at the end of.
    waiting_since: Option<f64>,
}

/// A request that is over.
pub(super) struct Transfer {
    pub(super) name: &'static str,
    pub(super) queued: f64,
    pub(super) bytes: usize,
    pub(super) descriptors: usize,
    pub(super) is_hidden: bool,
}

pub(super) struct Timeline {
    /// The trace's process.
    device: usize,
    timing: Timing,
    /// The first is the thread that made the device.
    workers: Vec<Worker>,
    /// The device's seed, until the title has been written with it.
    seed: Option<u64>,
    /// Changes in the bytes of VTCM that buffers have, not yet written. Threads make them out of order.
    usage: Vec<(f64, isize)>,
    /// The time before which those have been written, and their sum.
    settled: (f64, isize),
    is_cut_short: bool,
}

/// The trace's thread for a worker. The next is for its engine.
fn track(worker: usize) -> usize {
    1 + 2 * worker
}

/// If the environment asks for a timeline, opens its file and gives its timing.
pub(super) fn prepare() -> Result<Option<Timing>, String> {
    let timing = || env::var_os("VTCM_TIMING").unwrap_or_default().to_string_lossy().parse();
    file::open()?.then(timing).transpose().map_err(|error| format!("VTCM_TIMING: {error}"))
}

impl Timeline {
    /// One for a new device, if the environment asks for it.
    pub(super) fn from_environment() -> Option<Self> {
        let timing = prepare().unwrap_or_else(|error| panic!("{error}"))?;
        let (workers, seed, usage, settled, is_cut_short) = Default::default();
        let device = file::add_device();
        let mut timeline = Self { device, timing, workers, seed, usage, settled, is_cut_short };
        timeline.worker();
        Some(timeline)
    }

    pub(super) fn set_seed(&mut self, seed: u64) {
        self.seed = Some(seed);
    }

    fn write_title(&mut self) {
        if let Some(seed) = self.seed.take() {
            let name = format!("MODELLED TIME ({}), seed {seed}, device", self.timing);
            self.event("M", 0, "process_name", "", &format!(r#""name":{}"#, quoted(&name)));
        }
    }

    fn add_worker(&mut self) -> usize {
        let index = self.workers.len();
        self.workers.push(Worker::default());
        for (track, kind) in [(track(index), "kernels"), (track(index) + 1, "DMA")] {
            self.event(
                "M",
                track,
                "thread_name",
                "",
                &format!(r#""name":"thread {index}: {kind}""#),
            );
        }
        index
    }

    /// This thread's index. The simulator cannot see threads start or join. So a new one starts at the first
    /// thread's time, and the first goes on from the end of any that has ended.
    fn worker(&mut self) -> usize {
        self.write_title();
        let life = LIFE.try_with(Arc::downgrade).unwrap_or_default();
        let has_ended = |worker: &Worker| worker.life.strong_count() == 0;
        let now = self.workers.first().map_or(0.0, |first| first.now);
        match self.workers.iter().position(|worker| worker.life.ptr_eq(&life)) {
            Some(0) => {
                let joined = self
                    .workers
                    .iter()
                    .filter(|it| has_ended(it))
                    .map(|it| it.now)
                    .fold(now, f64::max);
                if joined > now {
                    self.move_on(0, joined);
                }
                0
            }
            Some(index) => index,
            None => {
                let idle = self.workers.iter().position(|it| has_ended(it) && it.now <= now);
                let index = idle.unwrap_or_else(|| self.add_worker());
                self.workers[index].life = life;
                self.move_on(index, now);
                index
            }
        }
    }

    /// This thread's time.
    pub(super) fn now(&mut self) -> f64 {
        let index = self.worker();
        self.workers[index].now
    }

    /// Ends any wait of worker `index`, and sets its clock.
    fn move_on(&mut self, index: usize, to: f64) {
        let worker = &mut self.workers[index];
        let now = core::mem::replace(&mut worker.now, to);
        if let Some(start) = worker.waiting_since.take() {
            self.slice(track(index), "wait", [start, now], "");
        }
        self.write_settled_usage();
    }

    /// This thread begins a kernel that takes the time of `bytes`. Returns when.
    pub(super) fn begin_kernel(&mut self, bytes: usize) -> f64 {
        let index = self.worker();
        let start = self.workers[index].now;
        self.move_on(index, start + bytes as f64 / self.timing.kernel);
        start
    }

    pub(super) fn end_kernel(&mut self, name: &str, start: f64) {
        let index = self.worker();
        let end = self.workers[index].now;
        self.move_on(index, end);
        self.slice(track(index), name, [start, end], "");
    }

    /// This thread has seen that `transfer` is over, and so has waited for any of it that was left.
    pub(super) fn retire(&mut self, transfer: &Transfer) {
        let (index, Transfer { name, queued, bytes, descriptors, is_hidden }) =
            (self.worker(), transfer);
        let worker = &mut self.workers[index];
        let start = queued.max(worker.engine_free);
        let end =
            start + *descriptors as f64 * self.timing.descriptor + *bytes as f64 / self.timing.dma;
        worker.engine_free = end;
        if end > worker.now {
            worker.waiting_since.get_or_insert(worker.now);
            worker.now = end;
        }
        let waited = if *is_hidden { 0 } else { *bytes };
        let details = format!(r#""bytes":{bytes},"descriptors":{descriptors},"waited":{waited}"#);
        self.slice(track(index) + 1, name, [start, end], &details);
        self.write_settled_usage();
    }

    /// VTCM is back from a yield, for which every thread had stopped.
    pub(super) fn yield_vtcm(&mut self) {
        let (own, start) = (self.worker(), self.end());
        let end = start + self.timing.away;
        (0..self.workers.len()).for_each(|index| self.move_on(index, end));
        self.slice(track(own), "yielded", [start, end], "");
    }

    /// Buffers have so many more `bytes` of VTCM.
    pub(super) fn change_usage(&mut self, bytes: isize) {
        let now = self.now();
        self.usage.push((now, bytes));
    }

    fn end(&self) -> f64 {
        self.workers.iter().map(|worker| worker.now).fold(0.0, f64::max)
    }

    /// Writes the changes in usage that no thread can now come before.
    fn write_settled_usage(&mut self) {
        let live = self.workers.iter().filter(|worker| worker.life.strong_count() != 0);
        self.write_usage(live.map(|worker| worker.now).fold(self.workers[0].now, f64::min));
    }

    fn write_usage(&mut self, before: f64) {
        if before <= self.settled.0 {
            return;
        }
        let mut due = Vec::from_iter(self.usage.extract_if(.., |(time, _)| *time < before));
        due.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut bytes = self.settled.1;
        for changes in due.chunk_by(|a, b| a.0 == b.0) {
            bytes += changes.iter().map(|(_, change)| change).sum::<isize>();
            self.event(
                "C",
                0,
                "VTCM in use",
                &moment(changes[0].0),
                &format!(r#""bytes":{bytes}"#),
            );
        }
        self.settled = (before, bytes);
    }

    /// Writes what only the end of the run settles.
    pub(super) fn finish(mut self, counts: Counts) {
        self.write_title();
        let end = self.end();
        (0..self.workers.len()).for_each(|index| self.move_on(index, end));
        self.write_usage(f64::INFINITY);
        let Counts { ddr_read, ddr_written, descriptors, waited, kernels } = counts;
        let counts = format!(
            r#""ddr_read":{ddr_read},"ddr_written":{ddr_written},"descriptors":{descriptors},"waited":{waited},"kernels":{kernels}"#
        );
        self.event("i", track(0), "counts", &moment(end), &counts);
    }

    fn slice(&mut self, track: usize, name: &str, [start, end]: [f64; 2], details: &str) {
        // Both ends are rounded alike, so that neighbours do not overlap.
        let times =
            format!(r#"{},"dur":{:.3}"#, moment(start), (end.round() - start.round()) / 1e3);
        self.event("X", track, name, &times, details);
    }

    fn event(&mut self, phase: &str, track: usize, name: &str, times: &str, details: &str) {
        if self.is_cut_short {
            return;
        }
        let (device, name) = (self.device, quoted(name));
        let event = format!(
            r#"{{"ph":"{phase}","pid":{device},"tid":{track},"name":{name}{times},"args":{{{details}}}}}"#
        );
        // A device may be dropped during a panic, when another would abort.
        if let Err(error) = file::append(&event) {
            std::eprintln!("VTCM_TIMELINE: the timeline is cut short: {error}");
            self.is_cut_short = true;
        }
    }
}

/// The format counts microseconds.
fn moment(time: f64) -> String {
    format!(r#","ts":{:.3}"#, time.round() / 1e3)
}
