//! The core, whose size has a budget: the pool, buffers and copies.

use core::alloc::GlobalAlloc;
use core::hint::black_box;
use core::ops::Range;

use vtcm::{Buffer, Layout, Pool, Scope, Slot, Span};

type Bytes = &'static mut [u8];
type Heap = &'static (dyn GlobalAlloc + Sync);

pub fn keep() {
    calls! {
        |(region, slots, granule, heap): (Bytes, &'static mut [Slot], usize, Heap)| {
            Pool::with_granule(region, slots, granule).map(|pool| pool.with_ddr(heap))
        };
        |[segments, len, align, boundary]: [usize; 4]| {
            Layout::segmented(segments, len)?.align_to(align)?.within(boundary)
        };
        |(pool, scope, layout): (&'static Pool, Scope, Layout)| pool.alloc_in(scope, layout);
        |buffer: Buffer| drop(buffer);
        |(buffer, len): (&mut Buffer, usize)| buffer.shrink_to(len);
        |pool: &Pool| pool.stats();
        |(buffer, index): (&'static mut Buffer, usize)| buffer.segment_mut(index);
        |(buffer, table): (&mut Buffer, &'static mut [*mut u8])| buffer.pointer_table(table);
        |(span, range): (&'static mut Span, Range<usize>)| span.view_mut(range);
        |span: &mut Span| {
            span.pieces_mut().map(|pieces| pieces.for_each(|piece| _ = black_box(piece)))
        };
        |(span, offset, bytes): (&mut Span, usize, Bytes)| span.write_at(offset, bytes);
        |(span, offset, bytes): (&Span, usize, Bytes)| span.read_at(offset, bytes);
        |(span, src, len): (&mut Span, &Span, usize)| span.copy_from(src, len);
        |(span, byte): (&mut Span, u8)| span.fill(byte);
    }
}
