//! What every call does around its work: checking its handle, and reporting its failure.

use super::vtcm_pool;
use crate::status::{Result, VTCM_ERROR_HANDLE, VTCM_OK, vtcm_status};
use crate::storage::{Handle, Sealed};

/// An object whose failures go to a pool.
pub(crate) trait Object: Handle {
    fn pool(&self) -> &vtcm_pool;

    /// Opens `handle` for `work`, and keeps any failure for `vtcm_last_error`.
    ///
    /// # Safety
    /// As for [`Sealed::open`], for as long as `work` keeps anything of the object's.
    #[inline(always)]
    unsafe fn call(
        handle: *const Self,
        work: impl FnOnce(&'static Self) -> Result<()>,
    ) -> vtcm_status {
        // SAFETY: the handle is null or readable, and outlives `work`'s use of it.
        unsafe { Sealed::open(handle) }.map_or(VTCM_ERROR_HANDLE, |this| this.report(work(this)))
    }

    #[inline(always)]
    fn report(&self, result: Result<()>) -> vtcm_status {
        match result {
            Ok(()) => VTCM_OK,
            Err(failure) => self.pool().fail(&failure),
        }
    }
}

/// As [`Object::call`], for `function::<SHARED>(object, arguments...)`. A pool with no lock gets
/// code that has no hook to call and no users to count.
///
/// With `else`, the function is a short path. If it gives `None`, the call goes to the general
/// closure.
macro_rules! quick_call {
    ($function:ident($handle:expr $(, $argument:expr)*)) => {
        $crate::objects::by_sharing(
            $handle,
            #[inline(always)]
            move |this| $crate::objects::Object::report(this, $function::<false>(this $(, $argument)*)),
            move |this| $crate::objects::Object::report(this, $function::<true>(this $(, $argument)*)),
        )
    };
    ($short:ident($handle:expr $(, $argument:expr)*) else $general:expr) => {{
        let general = $crate::objects::general($handle, $general);
        $crate::objects::by_sharing(
            $handle,
            #[inline(always)]
            move |this| $crate::objects::or_else($short::<false>(this $(, $argument)*), this, general),
            move |this| $crate::objects::or_else($short::<true>(this $(, $argument)*), this, &general),
        )
    }};
}
pub(crate) use quick_call;

/// # Safety
/// As for [`Object::call`].
#[inline(always)]
pub(crate) unsafe fn by_sharing<T: Object>(
    handle: *const T,
    alone: impl FnOnce(&'static T) -> vtcm_status,
    shared: impl FnOnce(&'static T) -> vtcm_status,
) -> vtcm_status {
    // SAFETY: the handle is null or readable, and outlives the call.
    match unsafe { Sealed::open(handle) } {
        Ok(this) if this.pool().table.is_shared() => out_of_line(move || shared(this)),
        Ok(this) => alone(this),
        Err(_) => VTCM_ERROR_HANDLE,
    }
}

/// As [`Object::call`], for work that has a `short` path. If that gives `None`, `general` does it.
///
/// # Safety
/// As for `Object::call`.
#[inline(always)]
pub(crate) unsafe fn short_call<T: Object>(
    handle: *const T,
    short: impl FnOnce(&'static T) -> Option<()>,
    general: impl FnOnce(&'static T) -> Result<()>,
) -> vtcm_status {
    // SAFETY: the handle is null or readable, and outlives the call.
    match unsafe { Sealed::open(handle) } {
        Ok(this) => or_else(short(this), this, general),
        Err(_) => VTCM_ERROR_HANDLE,
    }
}

/// Gives the closure of a general path its types.
#[inline(always)]
pub(crate) fn general<T: Object, F: Fn(&'static T) -> Result<()>>(_: *const T, path: F) -> F {
    path
}

#[inline(always)]
pub(crate) fn or_else<T: Object>(
    short: Option<()>,
    this: &'static T,
    general: impl FnOnce(&'static T) -> Result<()>,
) -> vtcm_status {
    if short.is_some() {
        return VTCM_OK;
    }
    unlikely();
    out_of_line(move || this.report(general(this)))
}

#[cold]
#[inline(always)]
fn unlikely() {}

/// Keeps the registers that `work` saves out of its caller's other paths.
#[inline(never)]
fn out_of_line(work: impl FnOnce() -> vtcm_status) -> vtcm_status {
    work()
}
