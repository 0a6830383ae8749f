//! The rest of the library.

use core::fmt::Display;
use core::fmt::Formatter;
use core::hint::black_box;
use core::ops::{ControlFlow, Range};

use vtcm::dma::{Cache, Descriptor, Dma, Engine, Queue, Source, Stream, Target, Ticket};
use vtcm::lease::{Contents, Lease, Provider};
use vtcm::plan::{self, Plan, Planner};
use vtcm::tensor::{Batch, Croutons, ElementType, Shape, Tensor, TensorMut, Weights, read_into};
use vtcm::{Arena, Buffer, Error, Layout, Pool, Scope, Slot, Span, Step, View, ViewMut};

type Bytes = &'static mut [u8];
type Words = &'static mut [usize];
type Slots = &'static mut [Slot];
type Leased = Lease<'static, &'static dyn Provider>;

fn consume<T>(items: impl Iterator<Item = T>) {
    items.for_each(|item| _ = black_box(item));
}

calls! {
    // SAFETY: it is never called.
    |(base, len, slots): (*mut u8, usize, Slots)| unsafe { Pool::from_raw(base, len, slots) };
    |text: &str| text.parse::<Scope>();
    |(error, f): (&Error, &mut Formatter)| error.fmt(f);
    |(pool, on): (&Pool, bool)| (pool.set_last_look(on), pool.check(), consume(pool.blocks()));
    |(pool, width, f): (&Pool, usize, &mut Formatter)| pool.map(width).fmt(f);
    |(buffer, slots): (&'static mut Buffer, Slots)| buffer.sub_pool(slots);
    |buffer: &mut Buffer| (buffer.segments().map(consume), buffer.segments_mut().map(consume));
    |(buffer, index): (&'static Buffer, usize)| (buffer.segment(index), buffer.as_slice());
    |(span, mid): (&'static mut Span, usize)| (span.as_mut_ptr(), span.split_at_mut(mid));
    |(view, mid): (View<'static>, usize)| view.split_at(mid);

    |(span, element, shape): (&'static Span, ElementType, Shape)| Tensor::new(span, element, shape);
    |(span, element, shape): (&'static mut Span, ElementType, Shape)| TensorMut::new(span, element, shape);
    |(slice, shape): (&'static mut [f32], Shape)| TensorMut::from_slice(slice, shape);
    |(dst, src): (&mut TensorMut, &Tensor)| dst.copy_from(src);
    |(dst, byte, float): (&mut TensorMut, u8, f64)| (dst.fill(byte), dst.fill(float));
    |(dst, src, indices): (&mut TensorMut, &Tensor, &[u32])| (dst.gather(src, indices), dst.scatter(src, indices));
    |(element, nhwc, zero): (ElementType, [usize; 4], i32)| Croutons::new(element, nhwc).map(|form| form.with_zero_point(zero));
    |(form, dst, src): (&Croutons, &mut Span, &Span)| (form.layout(), form.pack(dst, src), form.unpack(dst, src));
    |(pool, scope, layout, align, table): (&'static Pool, Scope, Layout, usize, Words)| Batch::new(pool, scope, layout, align, table);
    |(batch, sizes, index): (&'static mut Batch, &[usize], usize)| {
        (batch.resize(sizes), batch.samples().map(consume), batch.samples_mut().map(consume), batch.sample_mut(index))
    };
    |(blob, dst, offset, len): (&[u8], &mut Span, usize, usize)| Weights::new(blob)?.load(dst, offset, len);
    |(dst, storage, len): (&mut Span, &mut &[u8], usize)| read_into(dst, storage, len);

    |(engine, ring): (Engine, &'static mut [Descriptor])| Dma::new(engine, ring);
    // SAFETY: it is never called.
    |()| (Engine::software(), unsafe { Engine::hardware() });
    |dma: Dma| drop(dma);
    |(dma, dst, src, len, cache): (&mut Dma, Buffer<'static>, &'static [u8], usize, Cache)| {
        dma.scope(|queue| {
            let mut dst = queue.lend(dst);
            queue.with_cache(cache).copy(&mut dst, src, len)?;
            dst.wait()?.fill(0)
        })
    };
    |(queue, dst, src, element, shape, len): (Queue<'_, 'static>, Target<'_, 'static>, Source<'_, 'static>, ElementType, Shape, usize)| {
        queue.numbered(len)?.try_copy(dst.shaped(element, shape)?.at(len), src.shaped(element, shape)?, len)
    };
    |(queue, remaining, ticket): (Queue, usize, Ticket)| {
        (queue.begin_group(), queue.end_group(), queue.poll(), queue.wait(), queue.wait_until(remaining), queue.wait_for(ticket), queue.cancel())
    };
    // SAFETY: it is never called.
    |(dma, span): (&Dma, &mut Span)| (dma.drain(), dma.flush(span), unsafe { dma.invalidate(span) });
    |(src, dst, dma, inputs, outputs): (View, ViewMut, &mut Dma, &mut Buffer, &mut Buffer)| {
        Stream::new(src, dst).run_until(dma, inputs, outputs, || black_box(false), |tile| black_box((tile, Ok(()))).1)
    };

    |(provider, slots): (&'static dyn Provider, Slots)| Lease::new(provider, slots);
    |(lease, buffers, contents): (&Leased, &mut [Buffer], Contents)| {
        (lease.yield_if_wanted(&mut *buffers, contents), lease.release(&mut *buffers, contents), lease.regain(buffers))
    };
    |lease: Leased| drop(lease);
    |buffer: &mut Buffer| (buffer.discard(), black_box(buffer).revive());

    |(steps, [size, align, pad, pin]): (Range<usize>, [usize; 4])| {
        plan::Tensor::new(steps, size).align_to(align).pad_to(pad).pin_at(pin).footprint()
    };
    |tensors: usize| (Planner::scratch_len(tensors), Plan::scratch_len(tensors));
    |(planner, offsets, scratch): (&Planner, Words, Words)| {
        planner.run_with(offsets, scratch, |_| black_box(ControlFlow::Continue(())))
    };
    |(tensors, offsets, scratch): (&'static [plan::Tensor], Words, Words)| Plan::check(tensors, offsets, scratch);
    |(pool, plan): (&'static Pool, Plan<'static>)| pool.arena(plan);
    |(arena, step): (&'static mut Arena, usize)| (arena.revive(), arena.at(step));
    |(step, tensors): (&'static mut Step, [usize; 2])| (step.iter_mut(&tensors).map(consume), step.views_mut(tensors));
    |(step, tensor): (&'static Step, usize)| step.view(tensor);
    |bytes: Bytes| ViewMut::from(bytes).into_slice();
}
