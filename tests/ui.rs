//! Misuse that must not compile.

use std::sync::Mutex;

use static_assertions::{assert_impl_all, assert_not_impl_any};
use vtcm::lease::{Lease, Provider};
use vtcm::tensor::{Batch, Tensor, TensorMut};
use vtcm::{Arena, Buffer, Error, LiveTensors, Pool, Slot, Span, View, ViewMut};

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

// The compiler's messages for these quote `core`, and so vary with whether rust-src is installed.
assert_not_impl_any!(Pool<'static>: Sync);
assert_not_impl_any!(Buffer<'static>: Send, Sync, Clone);
assert_not_impl_any!(ViewMut<'static>: Clone);
// Else `mem::swap` could exchange two owners' memory.
assert_not_impl_any!(Span: Sized);
assert_not_impl_any!(Arena<'static>: Send, Sync);
assert_not_impl_any!(Batch<'static>: Send, Sync);
assert_not_impl_any!(Lease<'static, &'static (dyn Provider + Sync), Mutex<()>>: Sync);

// Programs rely on these, and a new private field could take one away unnoticed.
assert_impl_all!(vtcm::pipeline::Prepared: Send);
assert_impl_all!(Pool<'static>: Send);
assert_impl_all!(Pool<'static, Mutex<()>>: Send, Sync);
assert_impl_all!(Buffer<'static, Mutex<()>>: Send, Sync);
assert_impl_all!(Arena<'static, Mutex<()>>: Send, Sync);
assert_impl_all!(Batch<'static, Mutex<()>>: Send, Sync);
assert_impl_all!(LiveTensors<'static>: Send, Sync);
assert_impl_all!(Slot: Send, Sync);
assert_impl_all!(View<'static>: Send, Sync, Copy);
assert_impl_all!(ViewMut<'static>: Send, Sync);
assert_impl_all!(Tensor<'static>: Send, Sync, Copy);
assert_impl_all!(TensorMut<'static>: Send, Sync);
assert_impl_all!(vtcm::sim::Device: Send, Sync);
assert_impl_all!(vtcm::dma::Flushed<'static>: Send, Sync, Copy);
assert_impl_all!(Error: Send, Sync, Copy, std::error::Error);
