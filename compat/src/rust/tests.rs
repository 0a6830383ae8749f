use super::{Api, facts_of};
use crate::facts::{Edits, Facts};

const LIBRARY: &str = "
    mod private {
        pub struct NoLock;
        #[derive(Clone)]
        pub struct Pool<'region, Guard = NoLock>(&'region u8, Guard);
        impl<'region, Guard: Copy> Pool<'region, Guard> {
            pub const fn len(&self, scope: crate::Scope) -> usize { 0 }
            pub fn region(&self) -> &'region u8 { self.0 }
        }
        pub trait Sealed {}
    }
    pub use private::{NoLock, Pool};
    impl Pool<'_> { pub fn reset(&mut self) {} }
    pub struct Ticket(u32);
    pub struct Pair<A, B>(A, B);
    pub struct Block { pub start: usize }
    #[non_exhaustive] pub struct Stats { pub used: usize }
    pub enum Status { Fits, Unknown }
    #[non_exhaustive] pub enum Scope { Vtcm, Ddr }
    pub enum Error { Full { by: usize }, #[non_exhaustive] Lost { at: usize } }
    pub trait Provider { fn acquire(&self); fn release(&self) {} }
    pub trait Element: private::Sealed { const SIZE: usize; }
";

fn edits() -> Edits<fn(&str) -> Facts> {
    Edits::of(LIBRARY, |source| facts_of(&Api::of_source(source)))
}

#[test]
fn private_names_may_change() {
    let edits = edits();
    edits.allows("private", "moved");
    edits.allows("Sealed", "Closed");
    edits.allows("Guard", "L");
    edits.allows("'region", "'a");
    edits.allows("scope:", "place:");
    edits.allows("impl Pool<'_>", "impl<'a> Pool<'a>");
    edits.allows("Ticket(u32)", "Ticket(u64)");
    edits.allows("Ticket(u32);", "Ticket { number: u32 }");
    edits.allows("Pair<A, B>(A, B)", "Pair<A, B>(B, A)");
}

#[test]
fn additions_pass() {
    let edits = edits();
    edits.allows("pub fn reset", "pub fn new() {} pub const fn reset");
    edits.allows("pub struct Ticket", "#[derive(Debug)] #[repr(C)] pub struct Ticket");
    edits.allows("{NoLock, Pool}", "{NoLock, NoLock as Bare, Pool, Pool as Heap}");
    edits.allows("mod private", "pub mod prelude { pub use crate::{Pool, Scope}; } mod private");
    edits.allows("Ddr }", "Ddr, Tcm }");
    edits.allows("used: usize", "used: usize, pub free: usize");
    edits.allows("at: usize", "at: usize, len: usize");
    edits.allows("fn acquire(&self);", "fn acquire(&self) {} fn poll(&self) {}");
    edits.allows("const SIZE: usize;", "const SIZE: usize; fn zero() -> Self;");
}

#[test]
fn a_changed_signature_fails() {
    let edits = edits();
    edits.refuses("pub fn reset", "fn reset", "fn reset");
    edits.refuses("reset(&mut self)", "reset(self)", "fn reset");
    edits.refuses("pub const fn", "pub fn", "const fn len");
    edits.refuses("-> &'region u8", "-> &u8", "fn region");
    edits.refuses("Guard: Copy", "Guard: Copy + Send", "fn len");
    edits.refuses("Guard = NoLock", "Guard = u8", "default to vtcm::NoLock");
    edits.refuses("{NoLock, Pool}", "{NoLock as Bare, Pool}", "struct vtcm::NoLock");
    edits.refuses("used: usize", "used: u32", "Stats::used");
}

#[test]
fn a_lost_trait_fails() {
    let edits = edits();
    edits.refuses("#[derive(Clone)]", "", "Clone for vtcm::Pool");
    edits.refuses("Ticket(u32)", "Ticket(*const u8)", "Send for vtcm::Ticket");
    edits.refuses("Ticket(u32)", "Ticket(core::cell::Cell<u8>)", "Sync for vtcm::Ticket");
    edits.refuses("Ticket(u32)", "Ticket(core::marker::PhantomPinned)", "Unpin for vtcm::Ticket");
    edits.refuses("Ticket(u32)", "Ticket(&'static mut u8)", "UnwindSafe for vtcm::Ticket");
}

#[test]
fn an_addition_that_breaks_users_fails() {
    let edits = edits();
    edits.refuses("Unknown }", "Unknown, Late }", "Status is exactly");
    edits.refuses("pub enum Status", "#[non_exhaustive] pub enum Status", "Status is exactly");
    edits.refuses("Vtcm,", "Vtcm, Tcm,", "Ddr casts to 1");
    edits.refuses("start: usize", "start: usize, len: usize", "Block is exactly");
    edits.refuses("by: usize", "by: usize, of: usize", "Full is exactly");
    edits.refuses("fn acquire", "fn poll(&self); fn acquire", "Provider requires");
    edits.refuses("release(&self) {}", "release(&self);", "Provider requires");
    edits.refuses("fn acquire", "fn of<T>(&self) {} fn acquire", "dyn compatible");
}
