//! A run's kernels, waits and transfers in modelled time, for `VTCM_TIMELINE`.
//!
//! Each thread has a clock, which its kernels and waits move on, and an engine that does its transfers one
//! after another. Times are in nanoseconds.

mod file;
mod timing;

use core::fmt::Write;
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
    /// Changes in the bytes of VTCM that buffers have. Threads make them out of order.
    usage: Vec<(f64, isize)>,
    events: String,
}

/// The trace's thread for a worker. The next is for its engine.
fn track(worker: usize) -> usize {
    1 + 2 * worker
}

impl Timeline {
    /// One for a new device, if the environment asks for it.
    pub(super) fn from_environment() -> Option<Self> {
        let device = file::open()?;
        let timing = env::var_os("VTCM_TIMING").unwrap_or_default().to_string_lossy().parse();
        let timing = timing.unwrap_or_else(|error| panic!("VTCM_TIMING: {error}"));
        let (workers, usage, events) = Default::default();
        let mut timeline = Self { device, timing, workers, usage, events };
        timeline.worker();
        Some(timeline)
    }

    /// This thread's index. The simulator cannot see threads start or join. So a new one starts at the first
    /// thread's time, and the first goes on from the end of any that has ended.
    fn worker(&mut self) -> usize {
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
                let index = idle.unwrap_or_else(|| {
                    self.workers.push(Worker::default());
                    self.workers.len() - 1
                });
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

    /// Adds the device's events to the file.
    pub(super) fn write(mut self, seed: u64, counts: Counts) {
        let end = self.end();
        let name = format!("MODELLED TIME ({}), seed {seed}, device", self.timing);
        self.event("M", 0, "process_name", "", &format!(r#""name":{}"#, quoted(&name)));
        let mut tracks = Vec::new();
        for index in 0..self.workers.len() {
            self.move_on(index, end);
            tracks.push((track(index), format!("thread {index}: kernels")));
            tracks.push((track(index) + 1, format!("thread {index}: DMA")));
        }
        for (track, name) in tracks {
            self.event("M", track, "thread_name", "", &format!(r#""name":"{name}""#));
        }
        let (mut usage, mut bytes) = (core::mem::take(&mut self.usage), 0);
        usage.sort_by(|a, b| a.0.total_cmp(&b.0));
        for changes in usage.chunk_by(|a, b| a.0 == b.0) {
            bytes += changes.iter().map(|(_, change)| change).sum::<isize>();
            self.event(
                "C",
                0,
                "VTCM in use",
                &moment(changes[0].0),
                &format!(r#""bytes":{bytes}"#),
            );
        }
        let Counts { ddr_read, ddr_written, descriptors, waited, kernels } = counts;
        let counts = format!(
            r#""ddr_read":{ddr_read},"ddr_written":{ddr_written},"descriptors":{descriptors},"waited":{waited},"kernels":{kernels}"#
        );
        self.event("i", track(0), "counts", &moment(end), &counts);
        file::append(&self.events);
    }

    fn slice(&mut self, track: usize, name: &str, [start, end]: [f64; 2], details: &str) {
        // Both ends are rounded alike, so that neighbours do not overlap.
        let times =
            format!(r#"{},"dur":{:.3}"#, moment(start), (end.round() - start.round()) / 1e3);
        self.event("X", track, name, &times, details);
    }

    fn event(&mut self, phase: &str, track: usize, name: &str, times: &str, details: &str) {
        let (device, name) = (self.device, quoted(name));
        self.events.push_str(",\n");
        _ = write!(
            self.events,
            r#"{{"ph":"{phase}","pid":{device},"tid":{track},"name":{name}{times},"args":{{{details}}}}}"#
        );
    }
}

/// The format counts microseconds.
fn moment(time: f64) -> String {
    format!(r#","ts":{:.3}"#, time.round() / 1e3)
}
