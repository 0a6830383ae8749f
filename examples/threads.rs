//! Splits a large fill and a large copy among threads, each with its own view of one buffer.

use std::thread;

use vtcm::tensor::{ElementType, Shape, TensorMut};
use vtcm::{Layout, Pool, Result, Slot, Span, ViewMut};

const THREADS: usize = 4;

/// Calls `work(part, offset)` on a thread for each part of `span`.
fn in_parallel(
    span: &mut Span,
    work: impl Fn(ViewMut<'_>, usize) -> Result<()> + Sync,
) -> Result<()> {
    // Whole vectors, so that no element is cut and no two threads share a cache line.
    let part_len = span.len().div_ceil(THREADS).next_multiple_of(128);
    let (mut rest, work) = (span.view_mut(..)?, &work);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        while !rest.is_empty() {
            let (offset, len) = (threads.len() * part_len, part_len.min(rest.len()));
            let (part, after) = rest.split_at(len)?;
            threads.push(scope.spawn(move || work(part, offset)));
            rest = after;
        }
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))
    })
}

fn main() -> Result<()> {
    let (mut region, mut slots) = (vec![0; 8 << 20], [Slot::EMPTY; 8]);
    let pool = Pool::new(&mut region, &mut slots)?;
    let layout = Layout::segmented(1500, 2048)?;
    let (mut ones, mut copy) = (pool.alloc(layout)?, pool.alloc(layout)?);

    in_parallel(&mut ones, |mut part, _| {
        let shape = Shape::vector(part.len() / size_of::<f32>());
        TensorMut::new(&mut part, ElementType::F32, shape)?.fill(1.0f32)
    })?;

    let source: &Span = &ones;
    in_parallel(&mut copy, |mut part, offset| {
        let len = part.len();
        part.copy_from(&source.view(offset..)?, len)
    })?;

    let one = 1.0f32.to_ne_bytes();
    assert!(copy.segments()?.all(|segment| segment.chunks(4).all(|bytes| bytes == one)));
    println!("{THREADS} threads filled and copied {} B", copy.len());
    Ok(())
}
