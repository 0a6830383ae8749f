//! Misuse that must not compile.

use static_assertions::assert_not_impl_any;
use vtcm::{Buffer, Pool, Span, ViewMut};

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
