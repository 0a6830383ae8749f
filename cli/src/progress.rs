//! The clock over a search: its time limit, and a status line on a terminal.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use vtcm::plan::Outcome;

use crate::console;

const REDRAW_EVERY: Duration = Duration::from_millis(250);

pub struct Progress {
    started: Instant,
    limit: Option<Duration>,
    on_terminal: bool,
    drawn_at: Duration,
    drawn_width: usize,
    pub timed_out: bool,
}

impl Progress {
    pub fn start(limit: Option<Duration>) -> Self {
        Self {
            started: Instant::now(),
            limit,
            on_terminal: io::stderr().is_terminal(),
            drawn_at: Duration::ZERO,
            drawn_width: 0,
            timed_out: false,
        }
    }

    pub fn update(&mut self, so_far: &Outcome, lower_bound: usize) -> ControlFlow<()> {
        let elapsed = self.started.elapsed();
        if self.on_terminal && elapsed >= self.drawn_at + REDRAW_EVERY {
            let Outcome { peak, nodes, .. } = so_far;
            let seconds = elapsed.as_secs_f64();
            let line =
                format!("{seconds:.1} s, {nodes} nodes: best {peak} B, bound {lower_bound} B");
            self.drawn_width = self.drawn_width.max(line.len());
            self.drawn_at = elapsed;
            console::eprint(format_args!("\r{line:0$}", self.drawn_width));
        }
        self.timed_out = self.limit.is_some_and(|limit| elapsed >= limit);
        if self.timed_out { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn_width > 0 {
            console::eprint(format_args!("\r{:1$}\r", "", self.drawn_width));
        }
    }
}
