//! Tensor transfers under the strict simulator, and across a yield.

use vtcm::lease::Contents;
use vtcm::sim::{Device, Mistake};
use vtcm::tensor::ElementType::{I16, U8};
use vtcm::tensor::{Batch, Croutons, MatrixTiles, Shape, Tensor, TensorMut, read_into};
use vtcm::{Buffer, Error, Layout, Result, Scope, View, ViewMut};

type Operation = fn(&mut Buffer<'_>) -> Result<()>;

const BYTES: &[u8] = &[1; 2048];
const ROWS: Shape = Shape::matrix(4, 256);

fn source() -> Result<Tensor<'static>> {
    Tensor::from_slice(BYTES, ROWS)
}

fn one_crouton() -> Result<Croutons> {
    Croutons::new(U8, [1, 8, 8, 32])
}

/// Each writes all of a 2 KiB buffer, in order.
const REWRITES: [Operation; 8] = [
    |buffer| TensorMut::new(buffer, U8, Shape::vector(2048))?.copy_from(&BYTES.into()),
    |buffer| TensorMut::new(buffer, I16, ROWS)?.copy_from(&source()?),
    |buffer| TensorMut::new(buffer, I16, ROWS)?.fill(300),
    |buffer| TensorMut::new(buffer, I16, ROWS)?.gather(&source()?, &[3, 3, 0, 1]),
    |buffer| {
        TensorMut::new(buffer, I16, ROWS)?.permute_from(&source()?, [1, 1, 4, 256], [0, 1, 3, 2])
    },
    |buffer| {
        MatrixTiles::activations(3, 5)?
            .pack(buffer, &Tensor::from_slice(BYTES, Shape::matrix(3, 5))?)
    },
    |buffer| one_crouton()?.pack(buffer, &View::from(BYTES)),
    |buffer| one_crouton()?.unpack(buffer, &View::from(BYTES)),
];

/// Each leaves gaps.
const PARTIAL_WRITES: [Operation; 5] = [
    |buffer| TensorMut::new(buffer, U8, ROWS.with_stride(2))?.copy_from(&source()?),
    |buffer| TensorMut::new(buffer, U8, ROWS.with_pitch(300))?.fill(7),
    |buffer| TensorMut::new(buffer, I16, ROWS)?.scatter(&source()?, &[3, 0]),
    |buffer| TensorMut::new(buffer, U8, ROWS.with_pitch(300))?.fill(7),
    |buffer| window()?.unpack(buffer, &View::from(BYTES)),
];

/// Each reads the bytes that the one of [`PARTIAL_WRITES`] beside it wrote, and no others.
const PARTIAL_READS: [Operation; 5] = [
    |buffer| read(Tensor::new(buffer, U8, ROWS.with_stride(2))?),
    |buffer| read(Tensor::new(buffer, U8, ROWS.with_pitch(300))?),
    |buffer| {
        let table = Tensor::new(buffer, I16, ROWS)?;
        TensorMut::from_slice(&mut [0u8; 1024], ROWS)?.gather(&table, &[0, 3])
    },
    |buffer| read(Tensor::new(buffer, U8, ROWS.with_pitch(300).transposed())?),
    |buffer| window()?.pack(&mut ViewMut::from(&mut [0; 2048][..]), buffer),
];

fn window() -> Result<Croutons> {
    Croutons::new(U8, [1, 3, 4, 5])?.window_of([1, 8, 8, 32], [0, 1, 2, 3])
}

fn read(tensor: Tensor<'_>) -> Result<()> {
    TensorMut::from(&mut [0f32; 2048][..]).copy_from(&tensor)
}

fn unpack(buffer: &mut Buffer<'_>) -> Result<()> {
    one_crouton()?.unpack(&mut ViewMut::from(&mut [0; 2048][..]), buffer)
}

/// Segments with padding between them.
fn layout() -> Layout {
    Layout::segmented(32, 64).unwrap()
}

/// What the simulator finds in `operations` on a new buffer.
fn mistakes(operations: &[Operation]) -> Vec<Mistake> {
    let device = Device::v66();
    let pool = device.pool();
    // Once an address has been lent, the simulator looks for writes that it was not told of.
    pool.alloc(layout().zeroed()).unwrap().segment(0).unwrap();
    let mut buffer = pool.alloc(layout()).unwrap();
    operations.iter().for_each(|operation| operation(&mut buffer).unwrap());
    device.take_reports().iter().map(|report| report.mistake()).collect()
}

#[test]
fn the_simulator_sees_exactly_the_bytes_accessed() {
    for rewrite in REWRITES {
        assert_eq!(mistakes(&[rewrite, unpack]), []);
    }
    for (write, read) in PARTIAL_WRITES.into_iter().zip(PARTIAL_READS) {
        assert_eq!(mistakes(&[write, read]), []);
        assert_eq!(mistakes(&[read]), [Mistake::UnwrittenRead]);
        assert_eq!(mistakes(&[write, unpack]), [Mistake::UnwrittenRead]);
    }
}

#[test]
fn unpacking_matrix_tiles_reads_only_their_elements() {
    // Three rows of five halves: a pair of rows, and one that has gaps.
    let pair: Operation = |buffer| TensorMut::new(buffer, I16, Shape::vector(10))?.fill(0);
    let odd: Operation = |buffer| {
        TensorMut::new(buffer, I16, Shape::vector(5).with_stride(2).with_offset(64))?.fill(0)
    };
    let unpack: Operation = |buffer| {
        let matrix = &mut [0f32; 15];
        MatrixTiles::activations(3, 5)?
            .unpack(&mut TensorMut::from_slice(matrix, Shape::matrix(3, 5))?, buffer)
    };
    assert_eq!(mistakes(&[pair, odd, unpack]), []);
    assert_eq!(mistakes(&[pair, unpack]), [Mistake::UnwrittenRead]);
}

#[test]
fn lost_contents_are_refused_until_rewritten() {
    let device = Device::v66();
    let lease = device.lease();
    let mut buffer = lease.pool().alloc(layout()).unwrap();
    let need_contents = || PARTIAL_WRITES.into_iter().chain(PARTIAL_READS).chain([unpack as _]);
    for rewrite in REWRITES {
        lease.release(&mut buffer, Contents::Lost).unwrap();
        for operation in need_contents().chain([rewrite]) {
            assert!(matches!(operation(&mut buffer), Err(Error::Yielded { .. })));
        }
        lease.regain(&mut buffer).unwrap();
        for operation in need_contents() {
            assert!(matches!(operation(&mut buffer), Err(Error::Lost { .. })));
        }
        rewrite(&mut buffer).unwrap();
        need_contents().for_each(|operation| operation(&mut buffer).unwrap());
    }
}

#[test]
fn a_short_read_rewrites_only_what_arrived() {
    let device = Device::v66();
    let lease = device.lease();
    let mut buffer = lease.pool().alloc(layout()).unwrap();
    lease.release(&mut buffer, Contents::Lost).unwrap();
    assert!(read_into(&mut buffer, &mut &BYTES[..], 2048).is_err());
    lease.regain(&mut buffer).unwrap();
    assert!(read_into(&mut buffer, &mut &BYTES[..100], 2048).is_err());
    assert!(matches!(buffer.view(..101), Err(Error::Lost { valid: 100, .. })));
    read_into(&mut buffer, &mut &BYTES[..], 2048).unwrap();
    assert!(buffer.pieces().unwrap().flatten().eq(BYTES));
}

#[test]
fn a_batch_yields_its_buffer() {
    let device = Device::v66();
    let (lease, mut table) = (device.lease(), [0; 2]);
    let mut batch = Batch::new(lease.pool(), Scope::Vtcm, layout(), 64, &mut table).unwrap();
    batch.resize(&[100, 50]).unwrap();
    batch.sample_mut(1).unwrap().fill(9).unwrap();
    // Growing carries the unwritten first sample along, which is no mistake of the caller's.
    batch.resize(&[100, 5000]).unwrap();
    batch.resize(&[100, 50]).unwrap();

    lease.release(&mut batch, Contents::Saved).unwrap();
    assert!(matches!(batch.sample(1), Err(Error::Yielded { .. })));
    assert!(matches!(batch.resize(&[9000]), Err(Error::Yielded { .. })));
    lease.regain(&mut batch).unwrap();
    assert_eq!(batch.sample(1).unwrap().as_slice().unwrap(), [9; 50]);
}
