//! The engine over a vector of bytes, driven as a ring would drive it.

use std::collections::BTreeSet;

use vtcm_dma_model::{
    Command, Core, Counters, Device, Engine, Instruction, MOST_POLLS, Memory, Refusal, Rule,
};

const SEEDS: std::ops::Range<u32> = 0..64;
const A: u32 = 0x100;
const B: u32 = 0x120;
const C: u32 = 0x140;
const SRC: u32 = 0x1_0000;
const DST: u32 = 0x4_0000;
const VTCM: u32 = 0x7_0000;
const END: u32 = 0x8_0000;

const TWO_D: u32 = 1 << 24;
const DST_BYPASS: u32 = 1 << 28;
const ORDERED: u32 = 1 << 30;
const DONE: u32 = 1 << 31;
const IDLE: u32 = 0;
const RUNNING: u32 = 1;
const ERROR: u32 = 2;

/// Four rows of 128 B, with strides of 512 in the source and 128 in the destination.
const NARROW: [u32; 8] = [0, TWO_D, SRC, DST, 0, 0x0004_0080, 0x0080_0200, 0];
/// 300 rows of 128 B, with the same strides.
const WIDE: [u32; 8] = [0, TWO_D | 128, SRC, DST, 9, 0x2C00_0080, 0x0002_0001, 0];

struct Bytes(Vec<u8>);

impl Memory for Bytes {
    fn read(&self, address: u32) -> u32 {
        u32::from_le_bytes(*self.0[address as usize..].first_chunk().unwrap())
    }

    fn write(&mut self, address: u32, word: u32) {
        *self.0[address as usize..].first_chunk_mut().unwrap() = word.to_le_bytes();
    }

    fn copy(&mut self, dst: u32, src: u32, len: u32) {
        self.0.copy_within(src as usize..(src + len) as usize, dst as usize);
    }
}

struct Machine {
    engine: Engine,
    memory: Bytes,
}

impl Machine {
    /// The source holds no zero, and everything else is zero.
    fn new(seed: u32, core: Core) -> Self {
        let mut bytes = vec![0; END as usize];
        (SRC..DST).for_each(|at| bytes[at as usize] = 1 + (at % 251) as u8);
        Self { engine: Engine::new(seed, Device { core, vtcm: VTCM..END }), memory: Bytes(bytes) }
    }

    /// Executes on `r0` and `r1`, and returns `r0`.
    fn execute(&mut self, instruction: Instruction, [r0, r1]: [u32; 2]) -> Result<u32, Refusal> {
        let mut registers = [0; 32];
        (registers[0], registers[1]) = (r0, r1);
        self.engine.execute(instruction, &mut registers, &mut self.memory).map(|()| registers[0])
    }

    fn put(&mut self, address: u32, words: &[u32]) {
        (address..).step_by(4).zip(words).for_each(|(at, &word)| self.memory.write(at, word));
    }

    fn words<const N: usize>(&self, address: u32) -> [u32; N] {
        std::array::from_fn(|index| self.memory.read(address + 4 * index as u32))
    }

    fn start(&mut self, first: u32) -> Result<u32, Refusal> {
        self.execute(Instruction::Release { address: 0 }, [first, 0])?;
        self.execute(Instruction::Start { first: 0 }, [first, 0])
    }

    fn link(&mut self, tail: u32, new: u32) -> Result<u32, Refusal> {
        self.execute(Instruction::Release { address: 0 }, [new, 0])?;
        self.execute(Instruction::Link { tail: 0, new: 1 }, [tail, new])
    }

    fn poll(&mut self) -> u32 {
        self.execute(Instruction::Poll { status: 0 }, [0; 2]).unwrap()
    }

    fn wait(&mut self) -> Result<u32, Refusal> {
        self.execute(Instruction::Wait { status: 0 }, [0; 2])
    }

    fn pause(&mut self) -> u32 {
        self.execute(Instruction::Pause { status: 0 }, [0; 2]).unwrap()
    }

    fn resume(&mut self, status: u32) -> Result<u32, Refusal> {
        self.execute(Instruction::Resume { status: 0 }, [status, 0])
    }

    fn send(&mut self, command: Command) {
        self.execute(Instruction::Control, command.encode()).unwrap();
    }

    fn counters(&mut self) -> Counters {
        self.send(Command::ReadCounters { to: 0x20 });
        let [done, done_out_of_order, ordered, links, polls] = self.words(0x20);
        Counters { done, done_out_of_order, ordered, links, polls }
    }

    fn is_done(&self, descriptor: u32) -> bool {
        self.memory.read(descriptor + 4) & DONE != 0
    }

    fn bytes(&self, address: u32, len: u32) -> &[u8] {
        &self.memory.0[address as usize..][..len as usize]
    }

    fn written(&self) -> u32 {
        self.bytes(DST, VTCM - DST).iter().filter(|&&byte| byte != 0).count() as u32
    }

    #[track_caller]
    fn assert_copied(&self, rows: u32, width: u32, [src_stride, dst_stride]: [u32; 2]) {
        for row in 0..rows {
            let (src, dst) = (SRC + row * src_stride, DST + row * dst_stride);
            assert_eq!(self.bytes(dst, width), self.bytes(src, width), "row {row}");
        }
        assert_eq!(self.written(), rows * width);
    }

    /// Chains three copies of 100 B, from `A` to `C`.
    fn put_three(&mut self, flags: [u32; 3]) {
        for (index, (at, next)) in [(A, B), (B, C), (C, 0)].into_iter().enumerate() {
            let offset = 100 * index as u32;
            self.put(at, &[next, flags[index] | 100, SRC + offset, DST + offset]);
        }
    }
}

fn rule(result: Result<u32, Refusal>) -> Rule {
    result.unwrap_err().rule
}

fn with(mut words: [u32; 8], index: usize, word: u32) -> [u32; 8] {
    words[index] = word;
    words
}

/// Each form's words, rows, width and strides.
fn forms() -> [([u32; 8], u32, u32, [u32; 2]); 4] {
    [
        ([0, 1000, SRC, DST, 0, 0, 0, 0], 1, 1000, [0, 0]),
        (NARROW, 4, 128, [512, 128]),
        (WIDE, 300, 128, [512, 128]),
        (with(with(NARROW, 5, 0x0003_0080), 6, 0), 3, 128, [65_536; 2]),
    ]
}

#[test]
fn every_form_copies_just_its_bytes() {
    for (words, rows, width, strides) in forms() {
        for seed in 0..16 {
            let mut machine = Machine::new(seed, Core::V75);
            machine.put(A, &words);
            machine.start(A).unwrap();
            assert_eq!(machine.wait(), Ok(IDLE));
            machine.assert_copied(rows, width, strides);

            let only_done = machine.words(A) == with(words, 1, words[1] | DONE);
            assert_eq!((machine.is_done(A), only_done), (true, seed == 0));
            // Clearing the done bit is not enough to reuse it.
            machine.put(A + 4, &[machine.memory.read(A + 4) & !DONE]);
            assert_eq!(machine.start(A).is_ok(), seed == 0);
        }
    }
}

#[test]
fn seed_0_does_everything_in_order_at_the_link() {
    let mut machine = Machine::new(0, Core::V68);
    machine.put_three([0, ORDERED, 0]);
    machine.start(A).unwrap();
    machine.assert_copied(1, 300, [0, 0]);
    let expected = Counters { done: 3, done_out_of_order: 0, ordered: 1, links: 1, polls: 0 };
    assert_eq!(machine.counters(), expected);
}

#[test]
fn only_the_order_bit_holds_a_descriptor_back() {
    let states_seen = |flags| {
        let mut seen = BTreeSet::new();
        for seed in SEEDS {
            let mut machine = Machine::new(seed, Core::V68);
            machine.put_three(flags);
            machine.start(A).unwrap();
            while machine.poll() != IDLE {
                let is_b_begun = machine.bytes(DST + 100, 1) != [0];
                assert!(flags[1] == 0 || !is_b_begun || machine.is_done(A));
                seen.insert([A, B, C].map(|at| u8::from(machine.is_done(at))));
            }
        }
        seen.into_iter().collect::<Vec<_>>()
    };
    assert_eq!(states_seen([ORDERED; 3]), [[0, 0, 0], [1, 0, 0], [1, 1, 0]]);
    assert_eq!(
        states_seen([0, ORDERED, 0]),
        [[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 0, 1], [1, 1, 0]]
    );
    assert_eq!(states_seen([0; 3]).len(), 7);
}

#[test]
fn some_seeds_are_late_or_stop_midway_but_none_for_long() {
    let (mut slowest, mut was_partial, mut was_rewritten, mut out_of_order) = (0, false, false, 0);
    for seed in 0..128 {
        let mut machine = Machine::new(seed, Core::V68);
        machine.put_three([0; 3]);
        machine.start(A).unwrap();
        let mut polls = 0;
        while !machine.is_done(A) {
            was_partial |= machine.bytes(DST, 1) != [0];
            was_rewritten |= machine.memory.read(A + 8) != SRC;
            machine.poll();
            polls += 1;
        }
        slowest = slowest.max(polls);
        out_of_order += machine.counters().done_out_of_order;
    }
    assert_eq!(slowest, MOST_POLLS);
    assert!(was_partial && was_rewritten && out_of_order > 0);
}

#[test]
fn a_ring_may_start_on_a_dummy_tail_and_reuse_finished_descriptors() {
    for seed in SEEDS {
        let mut machine = Machine::new(seed, Core::V68);
        let mut tail = C;
        for index in 0..30 {
            let new = [A, B, C][index as usize % 3];
            while index >= 3 && !machine.is_done(new) {
                machine.poll();
            }
            machine.put(new, &[0, 10, SRC + 10 * index, DST + 10 * index]);
            machine.link(tail, new).unwrap();
            assert_eq!(machine.memory.read(tail), new);
            tail = new;
        }
        machine.wait().unwrap();
        machine.assert_copied(1, 300, [0, 0]);
    }
}

#[test]
fn a_fault_lasts_until_a_pause_and_leaves_a_descriptor_of_the_rest() {
    for (words, rows, width, strides) in forms() {
        for (seed, after) in [(0, 0), (0, u32::MAX), (1, 200), (2, 128), (3, 1)] {
            let mut machine = Machine::new(seed, Core::V75);
            machine.put(A, &words);
            machine.put(B, &[0, 1, SRC, VTCM]);
            machine.send(Command::Fail { after });
            machine.start(A).unwrap();
            assert_eq!(machine.wait(), Ok(A | ERROR));
            machine.link(A, B).unwrap();
            machine.start(B).unwrap();
            assert_eq!(
                [machine.poll(), machine.pause(), machine.poll()],
                [A | ERROR, A | ERROR, 0]
            );
            assert_eq!(machine.written(), after.min(rows * width - 1));
            assert!(!machine.is_done(A) && !machine.is_done(B));

            machine.start(A).unwrap();
            machine.wait().unwrap();
            machine.assert_copied(rows, width, strides);
        }
    }
}

#[test]
fn a_paused_chain_stands_still_until_it_is_resumed() {
    for seed in SEEDS {
        let mut machine = Machine::new(seed, Core::V68);
        machine.put_three([0; 3]);
        machine.start(A).unwrap();
        let (status, written) = (machine.pause(), machine.written());
        assert_eq!((machine.wait(), machine.written()), (Ok(IDLE), written));
        assert_eq!(rule(machine.resume(VTCM | RUNNING)), Rule::NotPaused);
        machine.resume(status).unwrap();
        machine.wait().unwrap();
        machine.assert_copied(1, 300, [0, 0]);
    }
}

#[test]
fn after_a_miss_only_a_poll_restarts_the_engine() {
    let mut machine = Machine::new(0, Core::V68);
    machine.put(A, &[0, 100, SRC, DST]);
    machine.put(B, &[0, 100, SRC + 100, DST + 100]);
    machine.send(Command::Miss);
    machine.start(A).unwrap();
    machine.link(A, B).unwrap();
    assert_eq!((machine.written(), machine.poll(), machine.written()), (0, IDLE, 200));
}

#[test]
fn bad_descriptors_are_refused_under_every_seed() {
    let bypass_to = |dst| [0, DST_BYPASS | 16, SRC, dst, 0, 0, 0, 0];
    let cases = [
        (Core::V75, A + 8, bypass_to(DST), Some(Rule::Misaligned)),
        (Core::V75, A + 16, bypass_to(DST), None),
        (Core::V75, A + 16, NARROW, Some(Rule::Misaligned)),
        (Core::V75, A + 1, NARROW, Some(Rule::Misaligned)),
        (Core::V75, 0, NARROW, Some(Rule::Null)),
        (Core::V75, A, with(NARROW, 0, 1), Some(Rule::State)),
        (Core::V75, A, with(NARROW, 0, A), Some(Rule::Loop)),
        (Core::V75, A, with(NARROW, 0, C), Some(Rule::Empty)),
        (Core::V75, A, with(NARROW, 1, 2 << 24), Some(Rule::SizeField)),
        (Core::V75, A, with(NARROW, 1, 3 << 24), Some(Rule::SizeField)),
        (Core::V75, A, with(NARROW, 1, TWO_D | DONE), Some(Rule::AlreadyDone)),
        (Core::V75, A, with(NARROW, 1, TWO_D | 1 << 26), Some(Rule::NotModelled)),
        (Core::V75, A, with(NARROW, 2, 0), Some(Rule::DataAddress)),
        (Core::V75, A, with(NARROW, 3, u32::MAX - 200), Some(Rule::DataAddress)),
        (Core::V75, A, with(NARROW, 4, 1), Some(Rule::Type)),
        (Core::V75, A, with(NARROW, 4, 1 << 28), Some(Rule::NotModelled)),
        (Core::V75, A, with(NARROW, 5, 0x80), Some(Rule::Empty)),
        (Core::V75, A, with(NARROW, 5, 0x4_0000), Some(Rule::Empty)),
        (Core::V75, A, with(NARROW, 6, 0x007F_0200), Some(Rule::WidthOverStride)),
        (Core::V75, A, with(NARROW, 6, 0x0080_007F), Some(Rule::WidthOverStride)),
        (Core::V75, A, with(NARROW, 7, 1), Some(Rule::Offset)),
        (Core::V75, A, with(WIDE, 7, 128), Some(Rule::Offset)),
        (Core::V73, A, WIDE, Some(Rule::WideBeforeV75)),
        (Core::V68, A, bypass_to(VTCM - 15), Some(Rule::BypassedVtcm)),
        (Core::V68, A, bypass_to(VTCM - 16), None),
        (Core::V68, A, with(NARROW, 3, VTCM), None),
        (Core::V73, A, bypass_to(VTCM), None),
    ];
    for (core, address, words, expected) in cases {
        for seed in 0..4 {
            let mut machine = Machine::new(seed, core);
            machine.put(address, &words);
            let found = machine.start(address).err().map(|refusal| refusal.rule);
            assert_eq!(found, expected, "{words:x?}");
        }
    }
}

#[test]
fn bad_sequences_are_refused() {
    const NEW: u32 = 0x200;
    let running = || {
        let mut machine = Machine::new(0, Core::V68);
        machine.put_three([0; 3]);
        machine.put(NEW, &NARROW);
        machine.send(Command::Stall);
        machine.start(A).unwrap();
        assert_eq!(machine.poll(), A | RUNNING);
        machine
    };
    assert!(running().link(C, NEW).is_ok());
    assert_eq!(rule(running().link(B, NEW)), Rule::NotTheTail);
    assert_eq!(rule(running().link(0x300, NEW)), Rule::NotTheTail);
    assert_eq!(rule(running().link(C, A)), Rule::Loop);
    assert_eq!(rule(running().start(NEW)), Rule::AlreadyRunning);
    assert_eq!(rule(running().resume(A | RUNNING)), Rule::AlreadyRunning);
    assert_eq!(rule(running().wait()), Rule::WaitWhileStalled);
    assert_eq!(rule(running().execute(Instruction::Control, [0; 2])), Rule::UnknownCommand);

    let mut idle = running();
    idle.send(Command::Resume);
    assert_eq!(idle.wait(), Ok(IDLE));
    assert_eq!(rule(idle.link(B, NEW)), Rule::NotTheTail);

    let mut machine = running();
    machine.execute(Instruction::Release { address: 0 }, [C, 0]).unwrap();
    let refusal = machine.execute(Instruction::Link { tail: 0, new: 1 }, [C, NEW]).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "the new descriptor is not the one just released\n  descriptor at 0x00000200: \
         00000000 01000000 00010000 00040000 00000000 00040080 00800200 00000000"
    );
}
