//! Every choice that the seed makes.

use fastrand::Rng;

use crate::chain::WIDEST_WINDOW;

/// Unless a test has stopped the engine, its oldest descriptor finishes within this many polls.
pub const MOST_POLLS: u32 = 32;

/// When the engine does its work. Any four seeds in a row have one of each.
#[derive(Clone, Copy, Debug)]
enum Timing {
    /// Everything, at the `dmstart` or `dmlink`.
    Prompt,
    /// A little, at some polls only.
    Late,
    /// A little, at each instruction.
    Steady,
    /// Mostly nothing, and now and then everything.
    Bursts,
}

#[derive(Debug)]
pub(crate) struct Pace {
    rng: Rng,
    timing: Timing,
    /// How many descriptors are worked on at once.
    pub window: usize,
    /// Seed 0 copies whole descriptors in order, and sets only their done bits.
    pub is_plain: bool,
}

impl Pace {
    pub fn new(seed: u32) -> Self {
        let timings = [Timing::Prompt, Timing::Late, Timing::Steady, Timing::Bursts];
        let mut rng = Rng::with_seed(seed.into());
        let window = if seed == 0 { 1 } else { rng.u32(2..=WIDEST_WINDOW as u32) as usize };
        Self { rng, timing: timings[seed as usize % timings.len()], window, is_plain: seed == 0 }
    }

    /// How many steps the engine takes during one instruction.
    pub fn steps(&mut self, is_poll: bool) -> u32 {
        match self.timing {
            Timing::Prompt => u32::MAX,
            Timing::Late => u32::from(is_poll && self.one_in(3)),
            Timing::Steady => self.rng.u32(0..3),
            Timing::Bursts => u32::MAX * u32::from(self.one_in(8)),
        }
    }

    /// Which of `count` ready descriptors a step works on.
    pub fn pick(&mut self, count: usize) -> usize {
        self.rng.u32(..count as u32) as usize
    }

    /// How many of that descriptor's `remaining` bytes the step copies.
    pub fn bytes(&mut self, remaining: u32) -> u32 {
        if !self.is_plain && self.one_in(3) { self.rng.u32(..remaining) } else { remaining }
    }

    /// Whether a step that left its descriptor unfinished was cut short by a TLB miss.
    pub fn misses(&mut self) -> bool {
        !matches!(self.timing, Timing::Prompt) && self.one_in(4)
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }
}
