//! The engine's states, and what each instruction does to them.

use core::mem;

use crate::chain::Chain;
use crate::control::count;
use crate::pace::{MOST_POLLS, Pace};
use crate::transfer::snapshot;
use crate::{Command, Counters, Device, Instruction, Memory, Refusal, Rule};

// The low bits of the status word. The rest are a descriptor's address.
const IDLE: u32 = 0;
const RUNNING: u32 = 1;
const ERROR: u32 = 2;
const STATE: u32 = 0b11;

/// One thread's DMA engine. It makes progress only while it executes an instruction.
#[derive(Debug)]
pub struct Engine {
    device: Device,
    pace: Pace,
    chain: Chain,
    /// The descriptor that put the engine in the error state.
    failed: Option<u32>,
    /// What the last `dmpause` stopped.
    paused: Chain,
    /// The operand of the last `release`, until a `dmstart` or `dmlink` uses it.
    released: Option<u32>,
    has_missed: bool,
    is_stalled: bool,
    fail_after: Option<u32>,
    /// Polls since the oldest descriptor became the oldest.
    polls_waited: u32,
    counters: Counters,
    /// The bytes from and to DDR.
    traffic: [u32; 2],
}

impl Engine {
    /// An idle engine. With seed 0 it does everything at once and in order.
    pub fn new(seed: u32, device: Device) -> Self {
        Self {
            device,
            pace: Pace::new(seed),
            chain: Chain::default(),
            failed: None,
            paused: Chain::default(),
            released: None,
            has_missed: false,
            is_stalled: false,
            fail_after: None,
            polls_waited: 0,
            counters: Counters::default(),
            traffic: [0; 2],
        }
    }

    /// Executes `instruction` on the general registers.
    ///
    /// # Errors
    /// The rule that the driver broke. The engine is then of no further use.
    pub fn execute(
        &mut self,
        instruction: Instruction,
        registers: &mut [u32; 32],
        memory: &mut impl Memory,
    ) -> Result<(), Refusal> {
        match instruction {
            Instruction::Release { address } => self.released = Some(registers[address]),
            Instruction::Start { first } => self.submit(memory, None, registers[first])?,
            Instruction::Link { tail, new } => {
                self.submit(memory, Some(registers[tail]), registers[new])?;
            }
            Instruction::Poll { status } => registers[status] = self.poll(memory)?,
            Instruction::Wait { status } => registers[status] = self.wait(memory)?,
            Instruction::Pause { status } => registers[status] = self.pause(memory)?,
            Instruction::Resume { status } => self.resume(memory, registers[status])?,
            Instruction::Control => {
                let command = Command::decode([registers[0], registers[1]]);
                self.control(memory, command.ok_or(Rule::UnknownCommand)?);
            }
        }
        Ok(())
    }

    fn status(&self) -> u32 {
        match (self.failed, self.chain.head()) {
            (Some(address), _) => address | ERROR,
            (None, Some(address)) => address | RUNNING,
            (None, None) => IDLE,
        }
    }

    fn is_running(&self) -> bool {
        self.status() & STATE == RUNNING
    }

    /// A `dmlink` onto `tail`, or a `dmstart` if there is none.
    fn submit(
        &mut self,
        memory: &mut impl Memory,
        tail: Option<u32>,
        new: u32,
    ) -> Result<(), Refusal> {
        count(&mut self.counters.links, 1);
        if self.released.take() != Some(new) {
            return Err(snapshot(memory, new)?.refuse(Rule::NotReleased));
        }
        if self.failed.is_some() {
            return Ok(());
        }
        if let Some(address) = tail {
            // An idle engine takes the end of any chain, such as a zeroed dummy.
            let tail = snapshot(memory, address)?;
            if tail.words[0] != 0 || self.is_running() && address != self.chain.tail {
                return Err(tail.refuse(Rule::NotTheTail));
            }
            memory.write(address, new);
        } else if self.is_running() {
            return Err(snapshot(memory, new)?.refuse(Rule::AlreadyRunning));
        }
        count(&mut self.counters.ordered, self.chain.append(memory, new, &self.device)?);
        self.advance(memory, false)
    }

    fn poll(&mut self, memory: &mut impl Memory) -> Result<u32, Refusal> {
        count(&mut self.counters.polls, 1);
        self.has_missed = false;
        if self.can_work() {
            self.polls_waited += 1;
            if self.polls_waited == MOST_POLLS {
                self.chain.fetch(memory, self.pace.window, &self.device)?;
                let rest = self.chain.at(0).remaining();
                self.work(memory, 0, rest);
            }
            self.advance(memory, true)?;
        }
        Ok(self.status())
    }

    fn wait(&mut self, memory: &mut impl Memory) -> Result<u32, Refusal> {
        self.poll(memory)?;
        while self.is_running() {
            if self.is_stalled {
                return Err(Rule::WaitWhileStalled.into());
            }
            self.has_missed = false;
            self.step(memory)?;
        }
        Ok(self.status())
    }

    fn pause(&mut self, memory: &mut impl Memory) -> Result<u32, Refusal> {
        self.advance(memory, false)?;
        let status = self.status();
        self.chain.window().for_each(|transfer| transfer.write_back_stopped(memory));
        self.paused = mem::take(&mut self.chain);
        (self.failed, self.polls_waited) = (None, 0);
        Ok(status)
    }

    fn resume(&mut self, memory: &mut impl Memory, status: u32) -> Result<(), Refusal> {
        if self.is_running() {
            return Err(Rule::AlreadyRunning.into());
        }
        if status & STATE == IDLE || self.failed.is_some() {
            return Ok(());
        }
        if self.paused.head().map(|address| address | RUNNING) != Some(status) {
            return Err(Rule::NotPaused.into());
        }
        self.chain = mem::take(&mut self.paused);
        self.advance(memory, false)
    }

    fn control(&mut self, memory: &mut impl Memory, command: Command) {
        match command {
            Command::Reset { seed, core } => {
                *self = Self::new(seed, Device { core, ..self.device.clone() });
            }
            Command::Stall => self.is_stalled = true,
            Command::Resume => self.is_stalled = false,
            Command::Fail { after } => self.fail_after = Some(after),
            Command::Miss => self.has_missed = true,
            Command::ReadTraffic { to } => {
                memory.write(to, self.traffic[0]);
                memory.write(to + 4, self.traffic[1]);
            }
            Command::ReadCounters { to } => {
                for (index, word) in (0..).zip(self.counters.words()) {
                    memory.write(to + 4 * index, word);
                }
            }
        }
    }

    fn can_work(&self) -> bool {
        self.is_running() && !self.is_stalled && !self.has_missed
    }

    /// Does what the seed says that the engine got done beside the CPU.
    fn advance(&mut self, memory: &mut impl Memory, is_poll: bool) -> Result<(), Refusal> {
        for _ in 0..self.pace.steps(is_poll) {
            if !self.can_work() {
                break;
            }
            self.step(memory)?;
        }
        Ok(())
    }

    /// Copies some or all of one descriptor.
    fn step(&mut self, memory: &mut impl Memory) -> Result<(), Refusal> {
        self.chain.fetch(memory, self.pace.window, &self.device)?;
        let choice = self.pace.pick(self.chain.ready().count());
        let place = self.chain.ready().nth(choice).expect("the choice is below the count");
        let bytes = self.pace.bytes(self.chain.at(place).remaining());
        self.work(memory, place, bytes);
        Ok(())
    }

    /// Copies `bytes` of the descriptor at `place` in the window, unless it is to fail.
    fn work(&mut self, memory: &mut impl Memory, place: usize, bytes: u32) {
        let transfer = self.chain.at(place);
        let failure = self.fail_after.take();
        let bytes = failure.map_or(bytes, |after| after.min(transfer.remaining() - 1));
        let [src, dst] =
            transfer.sides().map(|side| if self.device.vtcm.contains(&side) { 0 } else { bytes });
        count(&mut self.traffic[0], src);
        count(&mut self.traffic[1], dst);
        transfer.copy(memory, bytes);
        if failure.is_some() {
            transfer.write_back_stopped(memory);
            self.failed = Some(transfer.address);
            return;
        }
        if transfer.remaining() != 0 {
            if self.pace.misses() {
                transfer.write_back_stopped(memory);
                self.has_missed = true;
            }
            return;
        }
        if self.pace.is_plain {
            transfer.mark_done(memory);
        } else {
            transfer.write_back_done(memory);
        }
        self.chain.remove(place);
        count(&mut self.counters.done, 1);
        if place == 0 {
            self.polls_waited = 0;
        } else {
            count(&mut self.counters.done_out_of_order, 1);
        }
    }
}
