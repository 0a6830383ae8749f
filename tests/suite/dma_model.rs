//! What tests and benchmarks assume of the model of the DMA engine, shown without the driver.

use core::arch::asm;

use vtcm_firmware::board::count_packets;
use vtcm_firmware::dma_model::{self, Core, Counters};

const LEN: usize = 1000;
const ORDERED: u32 = 1 << 30;
const IDLE: u32 = 0;
const RUNNING: u32 = 1;
const ERROR: u32 = 2;

/// A 1D descriptor, with the bytes that it copies.
#[repr(C, align(16))]
struct Job {
    words: [u32; 4],
    src: [u8; LEN],
    dst: [u8; LEN],
}

impl Job {
    const EMPTY: Self = Self { words: [0; 4], src: [1; LEN], dst: [0; LEN] };

    /// Writes the descriptor, and returns its address.
    fn describe(&mut self) -> u32 {
        let [src, dst] = [&raw mut self.src, &raw mut self.dst].map(|at| at.expose_provenance());
        self.words = [0, ORDERED | LEN as u32, src as u32, dst as u32];
        (&raw mut self.words).expose_provenance() as u32
    }

    fn copied(&self) -> usize {
        self.dst.iter().filter(|&&byte| byte == 1).count()
    }
}

/// # Safety
/// The descriptor and its bytes stay in place until the engine is idle or reset.
unsafe fn start(descriptor: u32) {
    // SAFETY: the caller's promise.
    unsafe { asm!("release({0}):at", "dmstart({0})", in(reg) descriptor) }
}

fn poll() -> u32 {
    let status: u32;
    // SAFETY: it writes only what `start` was given.
    unsafe { asm!("{} = dmpoll", out(reg) status) };
    status & 0b11
}

fn each_dma_instruction_counts_as_one_packet(_: &mut [u8]) {
    macro_rules! packets {
        ($first:expr, $second:expr, $($instruction:literal),+) => {
            // SAFETY: the jobs outlive the `dmwait`.
            count_packets(|| unsafe {
                asm!($($instruction),+, in("r2") $first, in("r3") $second, out("r4") _);
            }).0
        };
    }
    for seed in 0..4 {
        dma_model::reset(seed, Core::V68);
        let mut jobs = [Job::EMPTY; 2];
        let [first, second] = jobs.each_mut().map(Job::describe);
        let one = packets!(first, second, "{{ nop }}");
        let eight = packets!(
            first,
            second,
            "release(r2):at",
            "dmstart(r2)",
            "release(r3):at",
            "dmlink(r2, r3)",
            "r4 = dmpoll",
            "r4 = dmwait",
            "r4 = dmpause",
            "dmresume(r4)"
        );
        assert_eq!((eight - one, jobs.each_ref().map(Job::copied)), (7, [LEN; 2]));
    }
}

fn a_test_can_stall_hold_and_fail_the_engine(_: &mut [u8]) {
    let mut jobs = [Job::EMPTY; 3];
    dma_model::reset(0, Core::V68);

    dma_model::stall();
    // SAFETY: the jobs outlive the last reset.
    unsafe { start(jobs[0].describe()) };
    assert_eq!((poll(), jobs[0].copied()), (RUNNING, 0));
    dma_model::resume();
    assert_eq!((poll(), jobs[0].copied()), (IDLE, LEN));

    dma_model::hold_until_poll();
    // SAFETY: as above.
    unsafe { start(jobs[1].describe()) };
    assert_eq!((jobs[1].copied(), poll(), jobs[1].copied()), (0, IDLE, LEN));

    dma_model::fail_after(10);
    // SAFETY: as above.
    unsafe { start(jobs[2].describe()) };
    assert_eq!((poll(), jobs[2].copied()), (ERROR, 10));

    let expected = Counters { done: 2, done_out_of_order: 0, ordered: 3, links: 3, polls: 4 };
    assert_eq!(dma_model::counters(), expected);
    assert_eq!(dma_model::traffic(), [2 * LEN as u32 + 10; 2]);
    dma_model::reset(0, Core::V68);
    assert_eq!((dma_model::counters(), poll()), (Counters::default(), IDLE));
}

tests!(each_dma_instruction_counts_as_one_packet, a_test_can_stall_hold_and_fail_the_engine);
