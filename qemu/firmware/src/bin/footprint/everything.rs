//! Every public function of the library. `cargo compat no-panic-list` prints the lines that are
//! missing, and finds a function only by the path that it prints.
//!
//! The aliases with one letter stand in for the library's generic parameters of the same names.
//! Fix the type of an `impl` argument with a cast. Call a function that returns `impl Trait`, and
//! use its result.

use alloc::vec::Vec;
use core::fmt::{Display, Formatter};
use core::hint::black_box;
use core::ops::{ControlFlow, Deref, DerefMut, Range};
use core::str::FromStr;

use vtcm::dma::{Queue, Source, Target, Tile};
use vtcm::lease::{Contents, Holdings, Lease, Provider, Yield};
use vtcm::pipeline::{Axis, InputData, OutputData, Pipeline};
use vtcm::plan::Outcome;
use vtcm::tensor as half;
use vtcm::tensor::Batch;
use vtcm::{Buffer, LiveTensors, NoLock, Pool, Result, Span, View, ViewMut};

/// Makes the linker keep each of these functions.
macro_rules! functions {
    ($($function:expr;)+) => {
        $(black_box($function as *const ());)+
    };
}

type L = NoLock;
const N: usize = 4;

pub fn keep() {
    memory();
    growth();
    dma();
    lease();
    pipeline();
    yielding();
    plan();
    program();
    slices();
    tensor();
}

fn memory() {
    functions! {
        vtcm::Buffer::<L>::capacity;
        vtcm::Buffer::<L>::discard;
        vtcm::Buffer::<L>::pointer_table::<u8>;
        vtcm::Span::revive;
        vtcm::Buffer::<L>::segment;
        vtcm::Buffer::<L>::segment_count;
        vtcm::Buffer::<L>::segment_len;
        vtcm::Buffer::<L>::segment_mut;
        vtcm::Buffer::<L>::shrink_to;
        vtcm::Buffer::<L>::sub_pool;
        vtcm::Layout::align;
        vtcm::Layout::align_to;
        vtcm::Layout::capacity;
        vtcm::Layout::flat;
        vtcm::Layout::segment_count;
        vtcm::Layout::segment_len;
        vtcm::Layout::segmented;
        vtcm::Layout::within;
        vtcm::Layout::zeroed;
        vtcm::Pool::<L>::alloc;
        vtcm::Pool::<L>::alloc_in;
        vtcm::Pool::<L>::check;
        vtcm::Pool::<L>::set_last_look;
        vtcm::Pool::<L>::stats;
        vtcm::Pool::<L>::with_ddr;
        vtcm::Pool::from_raw;
        vtcm::Pool::new;
        vtcm::Pool::with_granule;
        vtcm::Pool::with_lock::<L>;
        vtcm::Span::as_mut_ptr;
        vtcm::Span::as_mut_slice;
        vtcm::Span::as_slice;
        vtcm::Span::copy_from;
        vtcm::Span::copy_from_slice;
        vtcm::Span::copy_to_slice;
        vtcm::Span::declare_gather_region;
        vtcm::Span::fill;
        vtcm::Span::is_empty;
        vtcm::Span::len;
        vtcm::Span::read_at;
        vtcm::Span::scope;
        vtcm::Span::split_at_mut;
        vtcm::Span::view as fn(_, Range<usize>) -> _;
        vtcm::Span::view_mut as fn(_, Range<usize>) -> _;
        vtcm::Span::write_at;
        vtcm::View::into_slice;
        vtcm::View::split_at;
        vtcm::ViewMut::into_slice;
        vtcm::ViewMut::split_at;
        <vtcm::Buffer<L> as Deref>::deref;
        <vtcm::Buffer<L> as DerefMut>::deref_mut;
        <vtcm::CriticalSectionLock as vtcm::Lock>::lock as fn(_, fn());
        <vtcm::Error as Display>::fmt;
        <vtcm::NoLock as vtcm::Lock>::lock as fn(_, fn());
        <vtcm::Scope as FromStr>::from_str;
        <vtcm::Slot as Clone>::clone;
        <vtcm::View as Deref>::deref;
        <vtcm::View as From<&[u8]>>::from;
        <vtcm::View as From<vtcm::ViewMut>>::from;
        <vtcm::ViewMut as Deref>::deref;
        <vtcm::ViewMut as DerefMut>::deref_mut;
        <vtcm::ViewMut as From<&mut [u8]>>::from;
        drop::<vtcm::Buffer<L>>;
    }
    calls! {
        |buffer: &Buffer| vtcm::Buffer::<L>::segments(buffer).map(consume);
        |buffer: &mut Buffer| vtcm::Buffer::<L>::segments_mut(buffer).map(consume);
        |pool: &Pool| consume(vtcm::Pool::<L>::blocks(pool));
        |(pool, width, f): (&Pool, usize, &mut Formatter)| vtcm::Pool::<L>::map(pool, width).fmt(f);
        |span: &Span| vtcm::Span::pieces(span).map(consume);
        |span: &mut Span| vtcm::Span::pieces_mut(span).map(consume);
    }
}

fn growth() {
    use ::allocator_api2::alloc as allocator_api2;
    functions! {
        vtcm::Buffer::<L>::grow;
        vtcm::Buffer::<L>::join;
        vtcm::Buffer::<L>::move_to;
        vtcm::Buffer::<L>::release_front;
        vtcm::Buffer::<L>::resize;
        vtcm::Buffer::<L>::split_off;
        vtcm::Unjoined::<L>::error;
        vtcm::Unjoined::<L>::into_buffer;
        <vtcm::Error as From<vtcm::Unjoined<L>>>::from;
        <vtcm::Pool<L> as allocator_api2::Allocator>::allocate;
        <vtcm::Pool<L> as allocator_api2::Allocator>::deallocate;
        <vtcm::ResizeError as Display>::fmt;
    }
}

fn slices() {
    functions! {
        vtcm::Buffer::<L>::segment_mut_of::<f32>;
        vtcm::Buffer::<L>::segment_of::<f32>;
        vtcm::Pool::<L>::addresses;
        vtcm::Span::as_mut_slice_of::<f32>;
        vtcm::Span::as_slice_of::<f32>;
        vtcm::Span::rewrite as fn(_, Range<usize>) -> _;
        <vtcm::CastError as Display>::fmt;
        <vtcm::Rewrite as From<vtcm::ViewMut>>::from;
        <vtcm::Rewrite as Deref>::deref;
        <vtcm::Rewrite as DerefMut>::deref_mut;
        drop::<vtcm::Rewrite>;
    }
    calls! {
        |buffer: &mut Buffer| vtcm::Buffer::<L>::segments_mut_of::<f32>(buffer).map(consume);
        |buffer: &Buffer| vtcm::Buffer::<L>::segments_of::<f32>(buffer).map(consume);
        |span: &Span| consume(vtcm::Span::addresses(span));
        |span: &mut Span| vtcm::Span::pieces_mut_of::<f32>(span).map(consume);
        |span: &Span| vtcm::Span::pieces_of::<f32>(span).map(consume);
    }
}

fn dma() {
    type S = Src;
    type T = Buffer<'static>;
    type Dst = Target<'static, 'static>;
    type Src = Source<'static, 'static>;
    type Kernel = fn(Tile) -> Result<()>;
    functions! {
        vtcm::dma::Descriptor::words;
        vtcm::dma::Dma::descriptor_count;
        vtcm::dma::Dma::drain;
        vtcm::dma::Dma::flush;
        vtcm::dma::Dma::flush_once as fn(_, View<'static>) -> _;
        vtcm::dma::Dma::invalidate;
        vtcm::dma::Dma::new;
        vtcm::dma::Dma::raw;
        vtcm::dma::Dma::scope as fn(_, fn(Queue<'_, 'static>) -> Result<()>) -> _;
        vtcm::dma::Dma::set_timeout;
        vtcm::dma::Dma::try_scope as fn(_, fn(Queue<'_, 'static>) -> Result<()>) -> _;
        vtcm::dma::Dma::unscoped;
        vtcm::dma::Engine::hardware;
        vtcm::dma::Engine::is_hardware;
        vtcm::dma::Engine::software;
        vtcm::dma::Engine::with_format;
        vtcm::dma::Lent::<T>::into_inner;
        vtcm::dma::Lent::<T>::revive;
        vtcm::dma::Lent::<T>::wait;
        // Rustdoc cannot tell which types are `Lendable`, so only these lines guard the others.
        vtcm::dma::Lent::<&mut Buffer>::wait;
        vtcm::dma::Lent::<&mut Span>::wait;
        vtcm::dma::Lent::<&mut ViewMut>::wait;
        vtcm::dma::Lent::<ViewMut>::wait;
        vtcm::dma::Queue::begin_group;
        vtcm::dma::Queue::cancel;
        vtcm::dma::Queue::copy as fn(_, Dst, Src, _) -> _;
        vtcm::dma::Queue::copy_all as fn(_, Dst, Src) -> _;
        vtcm::dma::Queue::end_group;
        vtcm::dma::Queue::in_flight;
        vtcm::dma::Queue::is_over;
        vtcm::dma::Queue::lend::<T>;
        vtcm::dma::Queue::numbered;
        vtcm::dma::Queue::poll;
        vtcm::dma::Queue::repeat as fn(_, _, Dst, Src) -> _;
        vtcm::dma::Queue::try_copy as fn(_, Dst, Src, _) -> _;
        vtcm::dma::Queue::wait;
        vtcm::dma::Queue::wait_for;
        vtcm::dma::Queue::wait_until;
        vtcm::dma::Queue::with_cache;
        vtcm::dma::Queue::without_maintenance;
        vtcm::dma::Source::at;
        vtcm::dma::Source::shaped;
        vtcm::dma::Stream::new as fn(View<'static>, ViewMut<'static>) -> _;
        vtcm::dma::Stream::read_until::<L, _> as fn(_, _, _, fn() -> bool, Kernel) -> _;
        vtcm::dma::Stream::reading as fn(View<'static>) -> _;
        vtcm::dma::Stream::run::<L> as fn(_, _, _, _, Kernel) -> _;
        vtcm::dma::Stream::run_until::<L> as fn(_, _, _, _, fn() -> bool, Kernel) -> _;
        vtcm::dma::Stream::with_cache;
        vtcm::dma::Target::at;
        vtcm::dma::Target::shaped;
        vtcm::dma::Tile::poll;
        vtcm::dma::Transfer::new;
        <vtcm::dma::Descriptor as Clone>::clone;
        <vtcm::dma::DmaError as Display>::fmt;
        <vtcm::dma::Source as From<&[u8; N]>>::from;
        <vtcm::dma::Source as From<&[u8]>>::from;
        <vtcm::dma::Source as From<&vtcm::Buffer<L>>>::from;
        <vtcm::dma::Source as From<&vtcm::Span>>::from;
        <vtcm::dma::Source as From<&vtcm::ViewMut>>::from;
        <vtcm::dma::Source as From<&vtcm::dma::Lent<T>>>::from;
        <vtcm::dma::Source as From<vtcm::View>>::from;
        <vtcm::dma::Source as From<vtcm::tensor::Tensor>>::from;
        <vtcm::dma::Target as From<&mut [u8; N]>>::from;
        <vtcm::dma::Target as From<&mut [u8]>>::from;
        <vtcm::dma::Target as From<&mut vtcm::Buffer<L>>>::from;
        <vtcm::dma::Target as From<&mut vtcm::Span>>::from;
        <vtcm::dma::Target as From<&mut vtcm::ViewMut>>::from;
        <vtcm::dma::Target as From<&mut vtcm::dma::Lent<T>>>::from;
        <vtcm::dma::Target as From<vtcm::ViewMut>>::from;
        <vtcm::dma::Target as From<vtcm::tensor::TensorMut>>::from;
        <&[i8; N] as vtcm::dma::IntoSource>::into_source;
        <&[i8] as vtcm::dma::IntoSource>::into_source;
        <&[u16; N] as vtcm::dma::IntoSource>::into_source;
        <&[u16] as vtcm::dma::IntoSource>::into_source;
        <&[i16; N] as vtcm::dma::IntoSource>::into_source;
        <&[i16] as vtcm::dma::IntoSource>::into_source;
        <&[u32; N] as vtcm::dma::IntoSource>::into_source;
        <&[u32] as vtcm::dma::IntoSource>::into_source;
        <&[i32; N] as vtcm::dma::IntoSource>::into_source;
        <&[i32] as vtcm::dma::IntoSource>::into_source;
        <&[i64; N] as vtcm::dma::IntoSource>::into_source;
        <&[i64] as vtcm::dma::IntoSource>::into_source;
        <&[half::f16; N] as vtcm::dma::IntoSource>::into_source;
        <&[half::f16] as vtcm::dma::IntoSource>::into_source;
        <&[half::bf16; N] as vtcm::dma::IntoSource>::into_source;
        <&[half::bf16] as vtcm::dma::IntoSource>::into_source;
        <&[f32; N] as vtcm::dma::IntoSource>::into_source;
        <&[f32] as vtcm::dma::IntoSource>::into_source;
        <&[f64; N] as vtcm::dma::IntoSource>::into_source;
        <&[f64] as vtcm::dma::IntoSource>::into_source;
        <&mut [i8; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [i8] as vtcm::dma::IntoTarget>::into_target;
        <&mut [u16; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [u16] as vtcm::dma::IntoTarget>::into_target;
        <&mut [i16; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [i16] as vtcm::dma::IntoTarget>::into_target;
        <&mut [u32; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [u32] as vtcm::dma::IntoTarget>::into_target;
        <&mut [i32; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [i32] as vtcm::dma::IntoTarget>::into_target;
        <&mut [i64; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [i64] as vtcm::dma::IntoTarget>::into_target;
        <&mut [half::f16; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [half::f16] as vtcm::dma::IntoTarget>::into_target;
        <&mut [half::bf16; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [half::bf16] as vtcm::dma::IntoTarget>::into_target;
        <&mut [f32; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [f32] as vtcm::dma::IntoTarget>::into_target;
        <&mut [f64; N] as vtcm::dma::IntoTarget>::into_target;
        <&mut [f64] as vtcm::dma::IntoTarget>::into_target;
        <S as vtcm::dma::IntoSource>::into_source;
        <vtcm::dma::Source as From<vtcm::dma::Flushed>>::from;
        drop::<vtcm::dma::Dma>;
        drop::<vtcm::dma::Lent<T>>;
    }
    {
        type T = Dst;
        functions! {
            <T as vtcm::dma::IntoTarget>::into_target;
        }
    }
}

fn lease() {
    type P = &'static dyn Provider;
    type Held = &'static mut dyn Holdings;
    type T = Buffer<'static>;
    type A = Held;
    type B = Held;
    type C = Held;
    type D = Held;
    type E = Held;
    type F = Held;
    functions! {
        vtcm::lease::Lease::<P, L>::flag;
        vtcm::lease::Lease::<P, L>::is_wanted;
        vtcm::lease::Lease::<P, L>::is_yielded;
        vtcm::lease::Lease::<P, L>::pool;
        vtcm::lease::Lease::<P, L>::regain as fn(_, Held) -> _;
        vtcm::lease::Lease::<P, L>::release as fn(_, Held, _) -> _;
        vtcm::lease::Lease::<P, L>::with_ddr;
        vtcm::lease::Lease::<P, L>::yield_if_wanted as fn(_, Held, _) -> _;
        vtcm::lease::Lease::<P>::new;
        vtcm::lease::Lease::<P>::with_lock::<L>;
        vtcm::lease::ReleaseFlag::new;
        vtcm::lease::ReleaseFlag::set;
        vtcm::lease::ReleaseFlag::is_set;
        <&P as vtcm::lease::Provider>::acquire;
        <&P as vtcm::lease::Provider>::flag;
        <&P as vtcm::lease::Provider>::release;
        <&mut T as vtcm::lease::Holdings>::list;
        <&vtcm::dma::Dma as vtcm::lease::Holdings>::list;
        <() as vtcm::lease::Holdings>::list;
        <(A, B) as vtcm::lease::Holdings>::list;
        <(A, B, C) as vtcm::lease::Holdings>::list;
        <(A, B, C, D) as vtcm::lease::Holdings>::list;
        <(A, B, C, D, E) as vtcm::lease::Holdings>::list;
        <(A, B, C, D, E, F) as vtcm::lease::Holdings>::list;
        <Option<T> as vtcm::lease::Holdings>::list;
        <Vec<T> as vtcm::lease::Holdings>::list;
        <[T; N] as vtcm::lease::Holdings>::list;
        <[T] as vtcm::lease::Holdings>::list;
        <vtcm::Arena<L> as vtcm::lease::Holdings>::list;
        <vtcm::Buffer<L> as vtcm::lease::Holdings>::list;
        <vtcm::dma::Lent<T> as vtcm::lease::Holdings>::list;
        <vtcm::lease::LeaseError as Display>::fmt;
        <vtcm::plan::PlanError as Display>::fmt;
        <vtcm::tensor::Batch<L> as vtcm::lease::Holdings>::list;
    }
}

fn yielding() {
    type P = &'static dyn Provider;
    type Held<'a> = &'a mut dyn Holdings;
    functions! {
        <() as vtcm::lease::Yield>::check;
        <() as vtcm::lease::Yield>::is_wanted;
        <() as vtcm::lease::Yield>::yield_if_wanted;
        <vtcm::lease::Guest as vtcm::lease::Yield>::check;
        <vtcm::lease::Guest as vtcm::lease::Yield>::is_wanted;
        <vtcm::lease::Guest as vtcm::lease::Yield>::yield_if_wanted;
        <vtcm::lease::Host as vtcm::lease::Yield>::check;
        <vtcm::lease::Host as vtcm::lease::Yield>::is_wanted;
        <vtcm::lease::Host as vtcm::lease::Yield>::yield_if_wanted;
        drop::<vtcm::lease::Guest>;
        drop::<vtcm::lease::Host>;
        vtcm::lease::Host::finish;
        vtcm::lease::Host::guest;
        vtcm::lease::Lease::<P, L>::check as fn(_, Held<'static>) -> _;
        vtcm::lease::Lease::<P, L>::each_unlisted as fn(_, Held<'static>, fn(vtcm::Block));
        vtcm::lease::Meeting::host;
        vtcm::lease::Meeting::new;
    }
    calls! {
        |(lease, held, contents): (&Lease<P>, Held, Contents)| use_yielder(vtcm::lease::Lease::<P, L>::set_aside(lease, held, contents));
        |(outer, held): (&mut dyn Yield, Held)| use_yielder(vtcm::lease::set_aside(outer, held));
    }
}

fn use_yielder(yielder: impl Yield) {
    black_box(&yielder as &dyn Yield);
}

fn pipeline() {
    type T = i16;
    type Axes = [Axis; N];
    type Kernel = fn(&vtcm::pipeline::Step) -> Result<()>;
    functions! {
        <vtcm::pipeline::InputData<T> as From<&[T]>>::from;
        <vtcm::pipeline::InputData<T> as From<&mut vtcm::Buffer<L>>>::from;
        <vtcm::pipeline::InputData<T> as From<&vtcm::Buffer<L>>>::from;
        <vtcm::pipeline::InputData<T> as From<&vtcm::Span>>::from;
        <vtcm::pipeline::InputData<T> as From<vtcm::View>>::from;
        <vtcm::pipeline::InputData<T> as From<vtcm::dma::Flushed>>::from;
        <vtcm::pipeline::InputTile<T, N> as Deref>::deref;
        <vtcm::pipeline::OutputData<T> as From<&mut [T]>>::from;
        <vtcm::pipeline::OutputData<T> as From<&mut vtcm::Buffer<L>>>::from;
        <vtcm::pipeline::OutputData<T> as From<&mut vtcm::Span>>::from;
        <vtcm::pipeline::OutputData<T> as From<vtcm::ViewMut>>::from;
        <vtcm::pipeline::OutputTile<T, N> as Deref>::deref;
        <vtcm::pipeline::OutputTile<T, N> as DerefMut>::deref_mut;
        <vtcm::pipeline::Pipeline<N> as vtcm::lease::Holdings>::list;
        <vtcm::pipeline::PipelineError as Display>::fmt;
        vtcm::tiling::Axis::along;
        vtcm::tiling::Axis::whole;
        vtcm::tiling::Axis::with_halo;
        vtcm::tiling::Axis::with_step;
        vtcm::tiling::Axis::with_stride;
        vtcm::pipeline::InputTile::<T, N>::extent;
        vtcm::pipeline::InputTile::<T, N>::pitch;
        vtcm::pipeline::InputTile::<T, N>::position;
        vtcm::pipeline::OutputTile::<T, N>::extent;
        vtcm::pipeline::OutputTile::<T, N>::is_first;
        vtcm::pipeline::OutputTile::<T, N>::is_last;
        vtcm::pipeline::OutputTile::<T, N>::pitch;
        vtcm::pipeline::OutputTile::<T, N>::position;
        vtcm::pipeline::Pipeline::<N>::ddr_bytes;
        vtcm::pipeline::Pipeline::<N>::fit;
        vtcm::pipeline::Pipeline::<N>::layout;
        vtcm::pipeline::Pipeline::<N>::restart;
        vtcm::pipeline::Pipeline::<N>::set_cache;
        vtcm::pipeline::Pipeline::<N>::set_depth;
        vtcm::pipeline::Pipeline::<N>::set_tiles;
        vtcm::pipeline::Pipeline::<N>::step_count;
        vtcm::pipeline::Pipeline::<N>::tiles;
        vtcm::pipeline::Pipeline::<N>::vtcm_bytes;
        vtcm::pipeline::Pipeline::<N>::with_operands;
        vtcm::pipeline::Pipeline::<N>::input as fn(_, InputData<'static, T>, Axes) -> _;
        vtcm::pipeline::Pipeline::<N>::output as fn(_, OutputData<'static, T>, Axes) -> _;
        vtcm::pipeline::Pipeline::<N>::scratch::<T, N>;
        vtcm::pipeline::Pipeline::<N>::update as fn(_, OutputData<'static, T>, Axes) -> _;
        vtcm::pipeline::Pipeline::<N>::set_indices as fn(_, usize, _) -> _;
        vtcm::pipeline::Pipeline::<N>::set_visible;
        vtcm::pipeline::Pipeline::<N>::prepare;
        vtcm::pipeline::Pipeline::<N>::set_extents;
        vtcm::pipeline::Pipeline::<N>::set_input as fn(_, vtcm::pipeline::Input<T, N>, InputData<'static, T>) -> _;
        vtcm::pipeline::Pipeline::<N>::set_output as fn(_, vtcm::pipeline::Output<T, N>, OutputData<'static, T>) -> _;
        vtcm::pipeline::Prepared::<N>::pipeline;
        vtcm::pipeline::Pipeline::<N>::set_without_maintenance;
        <usize as From<vtcm::pipeline::Input<T, N>>>::from;
        vtcm::tiling::Axis::indexed;
        vtcm::tiling::Axis::align_to;
        vtcm::pipeline::Pipeline::<N>::padded_input as fn(_, InputData<'static, T>, Axes, _) -> _;
        vtcm::pipeline::Pipeline::<N>::run::<L, _> as fn(_, _, _, _, Kernel) -> _;
        vtcm::pipeline::Pipeline::<N>::run_until as fn(_, _, _, fn() -> bool, Kernel) -> _;
        vtcm::pipeline::Pipeline::new;
        vtcm::pipeline::Share::<N>::run::<L, _> as fn(_, _, _, _, Kernel) -> _;
        vtcm::pipeline::Pipeline::<N>::run_streamed as fn(_, _, _, Kernel) -> _;
        vtcm::pipeline::Pipeline::<N>::steps_left;
        <vtcm::pipeline::InputData<T> as From<vtcm::executor::Operand>>::from;
        <vtcm::pipeline::OutputData<T> as From<vtcm::executor::Operand>>::from;
        vtcm::tiling::Tiling::<N>::add;
        vtcm::tiling::Tiling::<N>::best_order;
        vtcm::tiling::Tiling::<N>::ddr_bytes;
        vtcm::tiling::Tiling::<N>::fit;
        vtcm::tiling::Tiling::<N>::new;
        vtcm::tiling::Tiling::<N>::set_depth;
        vtcm::tiling::Tiling::<N>::set_tiles;
        vtcm::tiling::Tiling::<N>::step_count;
        vtcm::tiling::Tiling::<N>::tiles;
        vtcm::tiling::Tiling::<N>::vtcm_bytes;
        vtcm::pipeline::Step::index;
        vtcm::pipeline::Step::input::<T, N>;
        vtcm::pipeline::Step::output::<T, N>;
        vtcm::pipeline::Step::poll;
        vtcm::pipeline::Step::range;
    }
    calls! {
        |(pipeline, count): (&mut Pipeline<N>, usize)| consume(vtcm::pipeline::Pipeline::<N>::split(pipeline, count));
        // With a lease in sight, the bound on stack covers a yield too.
        |(pipeline, dma, tiles, lease, kernel): (&mut Pipeline<N>, &mut vtcm::dma::Dma, &mut Buffer, &Lease<&dyn Provider>, Kernel)| {
            pipeline.run(dma, tiles, &mut lease.set_aside((), Contents::Saved), kernel)
        };
    }
}

fn plan() {
    type T = vtcm::program::Program<'static>;
    functions! {
        vtcm::Arena::<L>::at;
        vtcm::Arena::<L>::plan;
        vtcm::Arena::<L>::revive;
        vtcm::Pool::<L>::arena;
        vtcm::Pool::<L>::executor;
        <vtcm::executor::Executor<L, T> as vtcm::lease::Holdings>::list;
        vtcm::executor::Executor::<L>::home;
        vtcm::executor::Executor::<L>::next_step;
        vtcm::executor::Executor::<L>::restart;
        vtcm::executor::Executor::<L>::traffic;
        vtcm::executor::Executor::<L>::step as fn(_, _, fn(vtcm::executor::Operands, Option<vtcm::executor::Tiles<'_, 'static>>) -> vtcm::Result<()>) -> _;
        vtcm::LiveTensors::view;
        vtcm::LiveTensors::view_mut;
        vtcm::LiveTensors::views_mut::<N>;
        vtcm::plan::Outcome::is_optimal;
        vtcm::plan::Plan::align;
        vtcm::plan::Plan::bytes;
        vtcm::plan::Plan::check;
        vtcm::plan::Plan::offsets;
        vtcm::plan::Plan::peak;
        vtcm::plan::Plan::scratch_len;
        vtcm::plan::Plan::tensors;
        vtcm::plan::Planner::new;
        vtcm::plan::Planner::run;
        vtcm::plan::Planner::run_with as fn(_, _, _, fn(&Outcome) -> ControlFlow<()>) -> _;
        vtcm::plan::Planner::scratch_len;
        vtcm::plan::Planner::with_budget;
        vtcm::plan::Planner::with_capacity;
        vtcm::plan::Schedule::check;
        vtcm::plan::Schedule::homes;
        vtcm::plan::Schedule::locate;
        vtcm::plan::Schedule::scratch_len;
        vtcm::plan::Schedule::stays;
        vtcm::plan::Schedule::uses;
        vtcm::plan::Tensor::align;
        vtcm::plan::Tensor::align_to;
        vtcm::plan::Tensor::donor;
        vtcm::plan::Tensor::footprint;
        vtcm::plan::Tensor::in_place_of;
        vtcm::plan::Tensor::new;
        vtcm::plan::Tensor::pad_to;
        vtcm::plan::Tensor::pin;
        vtcm::plan::Tensor::pin_at;
        vtcm::plan::Tensor::size;
        vtcm::plan::Tensor::steps;
        vtcm::plan::Use::stay;
        vtcm::plan::Use::filled;
        vtcm::plan::Use::is_update;
        vtcm::plan::Use::tensor;
        <vtcm::executor::Operands as Iterator>::next;
        vtcm::executor::Operands::select::<N>;
    }
    calls! {
        |(step, tensors): (&mut LiveTensors, &[usize])| vtcm::LiveTensors::iter_mut(step, tensors).map(consume);
    }
}

fn program() {
    type T = i16;
    functions! {
        vtcm::Pool::<L>::program_executor;
        vtcm::executor::Band::row::<T>;
        vtcm::executor::Band::tensor;
        <vtcm::executor::BandMut as Deref>::deref;
        vtcm::executor::BandMut::row_mut::<T>;
        vtcm::executor::Call::has_sums;
        vtcm::executor::Call::index;
        vtcm::executor::Call::input;
        vtcm::executor::Call::integers;
        vtcm::executor::Call::is_first;
        vtcm::executor::Call::is_last;
        vtcm::executor::Call::operator;
        vtcm::executor::Call::output;
        vtcm::executor::Call::output_tensor;
        vtcm::executor::Call::poll;
        vtcm::executor::Call::scale;
        vtcm::executor::Call::scratch;
        vtcm::executor::Call::sums;
        vtcm::executor::Call::text;
        vtcm::executor::Call::zero_point;
        vtcm::executor::Executor::<L, vtcm::program::Program>::inference;
        <vtcm::executor::Inference<L> as vtcm::lease::Holdings>::list;
        vtcm::executor::Inference::<L>::run as fn(_, _, _, fn(&vtcm::executor::Call) -> vtcm::Result<()>) -> _;
        vtcm::executor::Inference::<L>::traffic;
        vtcm::executor::Inference::<L>::with_cache;
        <vtcm::program::Op as Display>::fmt;
        <vtcm::program::Op as bytemuck::Contiguous>::from_integer;
        <vtcm::program::Op as bytemuck::Contiguous>::into_integer;
        vtcm::program::OpInfo::activation;
        vtcm::program::OpInfo::kind;
        vtcm::program::Program::check;
        vtcm::program::Program::ddr_bytes;
        vtcm::program::Program::inputs;
        vtcm::program::Program::operators;
        vtcm::program::Program::outputs;
        vtcm::program::Program::peak;
        vtcm::program::Program::ddr_read;
        vtcm::program::Program::scratch_len;
        vtcm::program::Program::ddr_written;
        <vtcm::program::ProgramError as Display>::fmt;
        vtcm::program::TensorInfo::bytes;
        vtcm::program::TensorInfo::element_type;
    }
    calls! {
        |band: &mut vtcm::executor::BandMut| vtcm::executor::BandMut::rows_mut::<T>(band).for_each(|row| _ = black_box(row));
    }
}

fn tensor() {
    type T = f32;
    type M = &'static [u8];
    type E = embedded_io::ErrorKind;
    functions! {
        vtcm::tensor::Shape::offset;
        vtcm::tensor::Shape::pitch;
        vtcm::tensor::Shape::stride;
        vtcm::tensor::Tensor::shape;
        vtcm::tensor::TensorMut::shape;
        vtcm::tensor::Batch::<L>::buffer;
        vtcm::tensor::Batch::<L>::buffer_mut;
        vtcm::tensor::Batch::<L>::is_empty;
        vtcm::tensor::Batch::<L>::len;
        vtcm::tensor::Batch::<L>::new;
        vtcm::tensor::Batch::<L>::resize;
        vtcm::tensor::Batch::<L>::sample;
        vtcm::tensor::Batch::<L>::sample_mut;
        vtcm::tensor::Croutons::layout;
        vtcm::tensor::Croutons::new;
        vtcm::tensor::Croutons::pack;
        vtcm::tensor::Croutons::pack_with;
        vtcm::tensor::Croutons::unpack;
        vtcm::tensor::Croutons::unpack_with;
        vtcm::tensor::Croutons::window_of;
        vtcm::tensor::Croutons::with_zero_point::<T>;
        vtcm::tensor::Croutons::with_zero_point::<i32>;
        vtcm::tensor::ElementType::size;
        vtcm::tensor::MatrixTiles::activations;
        vtcm::tensor::MatrixTiles::layout;
        vtcm::tensor::MatrixTiles::pack;
        vtcm::tensor::MatrixTiles::pack_with;
        vtcm::tensor::MatrixTiles::stored_transposed;
        vtcm::tensor::MatrixTiles::unpack;
        vtcm::tensor::MatrixTiles::unpack_with;
        vtcm::tensor::MatrixTiles::weights;
        vtcm::tensor::Shape::columns;
        vtcm::tensor::Shape::transposed;
        vtcm::tensor::Shape::matrix;
        vtcm::tensor::Shape::rows;
        vtcm::tensor::Shape::vector;
        vtcm::tensor::Shape::with_offset;
        vtcm::tensor::Shape::with_pitch;
        vtcm::tensor::Shape::with_stride;
        vtcm::tensor::Tensor::element_type;
        vtcm::tensor::Tensor::from_slice::<T>;
        vtcm::tensor::Tensor::is_empty;
        vtcm::tensor::Tensor::len;
        vtcm::tensor::Tensor::new;
        vtcm::tensor::TensorMut::as_tensor;
        vtcm::tensor::TensorMut::copy_from;
        vtcm::tensor::TensorMut::copy_from_with;
        vtcm::tensor::TensorMut::element_type;
        vtcm::tensor::TensorMut::fill::<T>;
        vtcm::tensor::TensorMut::fill::<f64>;
        vtcm::tensor::TensorMut::fill::<u8>;
        vtcm::tensor::TensorMut::from_slice::<T>;
        vtcm::tensor::TensorMut::gather;
        vtcm::tensor::TensorMut::gather_with;
        vtcm::tensor::TensorMut::is_empty;
        vtcm::tensor::TensorMut::len;
        vtcm::tensor::TensorMut::new;
        vtcm::tensor::TensorMut::permute_from;
        vtcm::tensor::TensorMut::permute_from_with;
        vtcm::tensor::TensorMut::scatter;
        vtcm::tensor::TensorMut::scatter_with;
        vtcm::tensor::Weights::<M>::load;
        vtcm::tensor::Weights::<M>::new;
        vtcm::tensor::Weights::<M>::view;
        vtcm::tensor::read_into::<&[u8]>;
        <vtcm::tensor::ReadError<E> as Display>::fmt;
        <vtcm::tensor::TensorError as Display>::fmt;
        <vtcm::tensor::Tensor as From<&[T]>>::from;
        <vtcm::tensor::TensorMut as From<&mut [T]>>::from;
    }
    calls! {
        |batch: &Batch| vtcm::tensor::Batch::<L>::samples(batch).map(consume);
        |batch: &mut Batch| vtcm::tensor::Batch::<L>::samples_mut(batch).map(consume);
    }
}

fn consume<T>(items: impl Iterator<Item = T>) {
    items.for_each(|item| _ = black_box(item));
}
