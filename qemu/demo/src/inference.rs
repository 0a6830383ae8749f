//! Runs a compiled model with the reference kernels, and counts their packets apart from the library's.

use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use vtcm::dma::{Cache, Descriptor, Dma, Engine};
use vtcm::program::{Program, TensorInfo};
use vtcm::{Pool, Result, View, ViewMut};

const MARK: &[u8] = b"infer";
const RING: usize = 256;

/// A compiled model, all of whose operators have kernels, and what to run it on.
#[derive(Clone, Debug)]
pub struct InferenceJob<'a> {
    /// The bytes of VTCM.
    pub vtcm: usize,
    /// What its transfers do.
    pub cache: Cache,
    /// As `vtcm compile` writes them.
    pub tables: Vec<u32>,
    /// The model's file.
    pub constants: &'a [u8],
    /// Each input's bytes, in order.
    pub inputs: &'a [u8],
}

impl<'a> InferenceJob<'a> {
    /// The job as bytes, for an image.
    pub fn encode(&self) -> Vec<u8> {
        let head = [
            self.vtcm,
            (self.cache == Cache::Bypass).into(),
            self.tables.len(),
            self.constants.len(),
        ];
        let words = head.iter().map(|&number| number as u32).chain(self.tables.iter().copied());
        [MARK, &Vec::from_iter(words.flat_map(u32::to_le_bytes)), self.constants, self.inputs]
            .concat()
    }

    /// The inverse of [`encode`](Self::encode).
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let words = |bytes: &[u8]| {
            Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes))
        };
        let mut rest = bytes.strip_prefix(MARK)?;
        let [vtcm, bypasses, table_len, constant_len] =
            words(rest.split_off(..16)?).try_into().ok()?;
        Some(Self {
            vtcm: vtcm as usize,
            cache: if bypasses == 0 { Cache::Coherent } else { Cache::Bypass },
            tables: words(rest.split_off(..4 * table_len as usize)?),
            constants: rest.split_off(..constant_len as usize)?,
            inputs: rest,
        })
    }
}

/// What an inference did.
#[derive(Clone, Debug, Default)]
pub struct InferenceReport {
    /// The bytes from DDR, and those to it.
    pub moved: [u64; 2],
    /// Given to the engine.
    pub descriptors: u64,
    /// In checking the tables.
    pub check_packets: u64,
    /// In the run, outside the kernels.
    pub library_packets: u64,
    /// In the kernels.
    pub kernel_packets: u64,
    /// Each output's bytes, in order.
    pub outputs: Vec<u8>,
}

impl fmt::Display for InferenceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            moved: [read, written],
            descriptors,
            check_packets,
            library_packets,
            kernel_packets,
            outputs,
        } = self;
        write!(
            f,
            "inferred {read} {written} {descriptors} {check_packets} {library_packets} {kernel_packets}"
        )?;
        outputs.iter().try_for_each(|byte| write!(f, " {byte}"))
    }
}

impl InferenceReport {
    /// The inverse of its `Display`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix("inferred ")?.split(' ').map(|number| number.parse().ok());
        let numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
        let (
            &[read, written, descriptors, check_packets, library_packets, kernel_packets],
            outputs,
        ) = numbers.split_first_chunk()?;
        let outputs = outputs.iter().map(|&byte| byte as u8).collect();
        Some(Self {
            moved: [read, written],
            descriptors,
            check_packets,
            library_packets,
            kernel_packets,
            outputs,
        })
    }
}

/// What differs between the places that a job runs in.
#[derive(Clone, Copy, Debug)]
pub struct Platform {
    /// The packets so far. It wraps.
    pub packets: fn() -> u32,
    /// Called now and then, so that a long run is not taken for a hang.
    pub alive: fn(),
}

/// Runs `job` once. The report has the bytes that the executor counted.
///
/// # Errors
/// Any refusal by the library.
///
/// # Panics
/// If an operator has no kernel, or the inputs are too short.
pub fn infer(
    job: &InferenceJob<'_>,
    pool: &Pool<'_>,
    engine: Engine,
    platform: Platform,
) -> Result<InferenceReport> {
    let mut report = InferenceReport::default();
    let mut scratch = vec![0; Program::scratch_len(&job.tables)?];
    let mut clock = (platform.packets)();
    let mut lap = || {
        let now = (platform.packets)();
        u64::from(now.wrapping_sub(core::mem::replace(&mut clock, now)))
    };
    let program = Program::check(&job.tables, job.constants, &mut scratch)?;
    report.check_packets = lap();

    let (mut ring, mut ddr) = (vec![Descriptor::EMPTY; RING], vec![0; program.ddr_bytes()]);
    report.outputs = vec![0; program.outputs().iter().map(TensorInfo::bytes).sum()];
    let (mut inputs, mut outputs) = (job.inputs, &mut report.outputs[..]);
    let input =
        |it: &TensorInfo| View::from(inputs.split_off(..it.bytes()).expect("the inputs are whole"));
    let output = |it: &TensorInfo| {
        ViewMut::from(outputs.split_off_mut(..it.bytes()).expect("there is room"))
    };
    let (inputs, mut outputs) = (
        Vec::from_iter(program.inputs().iter().map(input)),
        Vec::from_iter(program.outputs().iter().map(output)),
    );
    let mut dma = Dma::new(engine, &mut ring)?;

    lap();
    let mut executor = pool.program_executor(program, ddr.as_mut_slice().into())?;
    let mut inference = executor.inference(&inputs, &mut outputs)?.with_cache(job.cache);
    inference.run(&mut dma, &mut (), |call| {
        report.library_packets += lap();
        vtcm_kernels::kernel_for(call).expect("the operator has a kernel")(call)?;
        report.kernel_packets += lap();
        (platform.alive)();
        lap();
        Ok::<_, vtcm::Error>(())
    })?;
    report.library_packets += lap();
    let traffic = inference.traffic();
    (report.moved, report.descriptors) =
        ([traffic.filled, traffic.spilled], dma.descriptor_count());
    Ok(report)
}
