//! Making, inspecting and destroying a pool.

use core::cell::Cell;
use core::ffi::{c_char, c_void};
use core::ptr;

use vtcm::lease::{Lease, Provider};
use vtcm::{Pool, Slot};

use crate::hooks::{vtcm_heap, vtcm_lock};
use crate::objects::{Entry, Memory, Object, Record, Table, vtcm_buffer, vtcm_pool};
use crate::pointer::{self, input, output};
use crate::provider::vtcm_provider;
use crate::status::{
    BUSY, Failure, Report, Result, VTCM_ERROR_ARGUMENT, VTCM_ERROR_BUSY, VTCM_OK, bad, status,
    vtcm_status,
};
use crate::storage::{Sealed, Storage, WORD, check_outside};

/// For `VTCM_POOL_STORAGE`. These numbers may change between releases.
pub const VTCM_POOL_WORDS: usize = 1536;
/// For `VTCM_POOL_STORAGE`.
pub const VTCM_BUFFER_WORDS: usize = 34;
/// For `VTCM_POOL_STORAGE`.
pub const VTCM_BLOCK_WORDS: usize = 12;

const _: () = {
    let hooks = size_of::<vtcm_heap>() + size_of::<vtcm_provider>();
    let fixed =
        size_of::<Sealed<vtcm_pool>>() + Memory::BYTES + hooks + size_of::<Slot>() + 16 * WORD;
    assert!(fixed <= VTCM_POOL_WORDS * WORD);
    assert!(size_of::<Entry>() + size_of::<Record>() <= VTCM_BUFFER_WORDS * WORD);
    assert!(size_of::<Slot>() <= VTCM_BLOCK_WORDS * WORD);
};

/// A flag of `vtcm_pool_config`: bound the time of a flat allocation, which may then miss a hole
/// that only just fits.
pub const VTCM_POOL_NO_LAST_LOOK: u32 = 1;

/// What a pool manages. Set either `base` and `size`, or `provider`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_pool_config {
    /// The start of a region that the pool has for good.
    pub base: *mut c_void,
    /// That region's size, under 2 GiB.
    pub size: usize,
    /// What that region's blocks are rounded to: a power of two, by default 128.
    pub granule: usize,
    /// Where to lease VTCM from, if other clients share it.
    pub provider: vtcm_provider,
    /// The most buffers that are live at once, in both scopes. At least 1.
    pub max_buffers: u32,
    /// The most blocks of VTCM in use at once; by default `max_buffers`. A buffer is one block
    /// unless its segments had to be scattered.
    pub max_blocks: u32,
    /// `VTCM_POOL_` flags.
    pub flags: u32,
    /// For DDR buffers, and for saving contents over a yield.
    pub heap: vtcm_heap,
    /// For threads.
    pub lock: vtcm_lock,
}

impl vtcm_pool_config {
    fn blocks(&self) -> usize {
        (if self.max_blocks == 0 { self.max_buffers } else { self.max_blocks }) as usize
    }

    fn slots(&self, storage: &mut Storage) -> Result<&'static mut [Slot]> {
        storage.many(self.blocks().saturating_add(1), |_| Slot::EMPTY)
    }
}

/// A pool's counters at one moment. They include padding, and leave out DDR buffers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct vtcm_stats {
    /// `used + free`.
    pub capacity: usize,
    /// What live buffers take.
    pub used: usize,
    /// The sum of all holes.
    pub free: usize,
    /// The most that `used` has been.
    pub peak: usize,
    /// The size of the largest hole.
    pub largest_hole: usize,
    /// The requests refused so far.
    pub failures: usize,
    /// The live buffers.
    pub buffers: usize,
}

/// Builds a pool in `storage`, around what `memory` makes of the rest of the storage.
#[inline(always)]
pub(crate) fn create(
    mut storage: Storage,
    config: &vtcm_pool_config,
    memory: impl FnOnce(&mut Storage) -> Result<Memory>,
) -> Result<*mut vtcm_pool> {
    let vtcm_pool_config { lock, heap, flags, max_buffers, .. } = *config;
    if lock.lock.is_some() != lock.unlock.is_some() || heap.alloc.is_some() != heap.free.is_some() {
        return Err(Failure::Plain(VTCM_ERROR_ARGUMENT));
    } else if flags & !VTCM_POOL_NO_LAST_LOOK != 0 {
        return Err(bad("flags", flags));
    } else if max_buffers == 0 || max_buffers > i32::MAX as u32 {
        return Err(bad("max_buffers", max_buffers));
    }
    let buffer_words = VTCM_BUFFER_WORDS.saturating_mul(max_buffers as usize);
    let block_words = VTCM_BLOCK_WORDS.saturating_mul(config.blocks());
    storage.require(VTCM_POOL_WORDS.saturating_add(buffer_words).saturating_add(block_words))?;
    let place = storage.one()?;
    let entries = storage.many(max_buffers as usize, Entry::vacant)?;
    let records = storage.many(max_buffers as usize, |_| Record::default())?;
    let memory = memory(&mut storage)?;
    // A provider's region is known only now.
    let (region, flag) = (memory.allocator().addresses(), config.provider.wanted.addr());
    check_outside(storage.bounds(), &region)?;
    check_outside(flag..flag + 1, &region)?;
    memory.allocator().set_last_look(flags & VTCM_POOL_NO_LAST_LOOK == 0);
    let pool = vtcm_pool {
        table: Table::new(lock, entries, records, region.clone()),
        memory,
        scratchpad: region,
        last_failure: Cell::new(Report::of(Failure::Plain(VTCM_OK))),
        engines: Cell::new(0),
        parent: None,
        #[cfg(not(target_os = "none"))]
        device: None,
    };
    Ok(Sealed::install(place, pool))
}

/// # Safety
/// The region or the provider is as `config` says.
#[inline(always)]
unsafe fn memory(storage: &mut Storage, config: &vtcm_pool_config) -> Result<Memory> {
    let (slots, heap) = (config.slots(storage)?, &*storage.one()?.write(config.heap));
    let heap = heap.alloc.map(|_| heap);
    if config.provider.acquire.is_none() {
        // SAFETY: the region is the pool's for good.
        let region = unsafe { pointer::array(config.base.cast(), config.size) }?;
        let granule = if config.granule == 0 { 128 } else { config.granule };
        return Memory::fixed(
            storage,
            || Ok(Pool::with_granule(region, slots, granule)?.with_lock(config.lock)),
            heap,
        );
    }
    if !config.provider.is_complete() || !config.base.is_null() || config.granule != 0 {
        return Err(Failure::Plain(VTCM_ERROR_ARGUMENT));
    }
    let provider: &dyn Provider = storage.one()?.write(config.provider);
    Memory::leased(storage, || Ok(Lease::new(provider, slots)?.with_lock(config.lock)), heap)
}

/// Makes a pool in `storage`, which holds `VTCM_POOL_STORAGE(max_buffers, max_blocks)` bytes at
/// any alignment, is outside VTCM, and stays in place until `vtcm_pool_destroy`.
///
/// `VTCM_ERROR_ARGUMENT` means that `max_buffers` is 0, a hook is half set, the storage or the
/// provider's flag is in VTCM, or `config` has no usable region or provider, or has both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pool_init(
    storage: *mut c_void,
    storage_size: usize,
    config: *const vtcm_pool_config,
    pool: *mut *mut vtcm_pool,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    let init = || unsafe {
        let (pool, config) = (output(pool)?, &input(config)?);
        let storage = Storage::new(storage, storage_size)?;
        if let base @ 1.. = config.base.addr() {
            check_outside(storage.bounds(), &(base..base.saturating_add(config.size)))?;
        }
        pool.write(create(storage, config, |storage| memory(storage, config))?);
        Ok(())
    };
    status(init())
}

/// As `vtcm_pool_init`, over the adjacent bytes of one of `parent`'s buffers. Give each thread its
/// own, and they allocate with no lock.
///
/// It has the granule and the heap of `parent`, so `config` gives only the counts, flags and lock.
/// Until the sub-pool is destroyed, `buffer` is in use, so `parent` cannot yield VTCM. Its transfers
/// and runs may name the parent's other buffers by address, which are then in use too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_sub_pool_init(
    parent: *mut vtcm_pool,
    buffer: vtcm_buffer,
    storage: *mut c_void,
    storage_size: usize,
    config: *const vtcm_pool_config,
    pool: *mut *mut vtcm_pool,
) -> vtcm_status {
    // SAFETY: the crate's contract. The sub-pool owns the buffer for as long as it lasts, and that
    // keeps the parent from being destroyed.
    unsafe {
        Object::call(parent, |parent| {
            let (pool, config) = (output(pool)?, &input(config)?);
            let storage = Storage::new(storage, storage_size)?;
            parent.check_storage(&storage)?;
            let mut owner = parent.table.own::<true>(buffer)?;
            let bytes = &mut *ptr::from_mut(owner.buffer());
            bytes.addresses().try_for_each(|region| check_outside(storage.bounds(), &region))?;
            let handle = create(storage, config, |storage| {
                let slots = config.slots(storage)?;
                Memory::fixed(storage, || Ok(bytes.sub_pool(slots)?.with_lock(config.lock)), None)
            });
            #[cfg(not(target_os = "none"))]
            if handle.is_err() && parent.device.is_some() {
                crate::objects::device::take_back(owner.buffer());
            }
            let handle = handle?;
            let child = Sealed::value(handle);
            parent.table.share_with_sub_pools();
            child.table.set_parent(&parent.table);
            (child.parent, child.scratchpad) = (Some(owner), parent.scratchpad.clone());
            #[cfg(not(target_os = "none"))]
            child.device.clone_from(&parent.device);
            Ok(_ = pool.write(handle))
        })
    }
}

/// Frees the pool's buffers and ends its lease. Destroy its DMA objects and sub-pools first, and
/// let no other thread be using it. A simulated pool then prints any mistakes, buffers left unfreed
/// among them, and gives `VTCM_ERROR_MISTAKE`; it is destroyed all the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pool_destroy(pool: *mut vtcm_pool) -> vtcm_status {
    #[cfg(not(target_os = "none"))]
    let mut device = None;
    let empty = |pool: &vtcm_pool| {
        let guard = pool.table.thawed()?;
        if let engines @ 1.. = pool.engines.get() {
            return Err(Failure::Value(VTCM_ERROR_BUSY, "the number of DMA objects", engines));
        }
        if pool.table.is_in_use() {
            return Err(BUSY);
        }
        drop(guard);
        #[cfg(not(target_os = "none"))]
        if pool.device.is_some() && pool.parent.is_none() {
            device.clone_from(&pool.device);
            return Ok(());
        }
        // SAFETY: no buffer has a user, and the pool is destroyed next.
        Ok(unsafe { pool.table.free_all() })
    };
    // SAFETY: the crate's contract.
    let emptied = unsafe { Object::call(pool, empty) };
    if emptied != VTCM_OK {
        return emptied;
    }
    #[cfg(not(target_os = "none"))]
    // SAFETY: it opened, and has no users.
    if let vtcm_pool { parent: Some(owner), device: Some(_), .. } = unsafe { Sealed::value(pool) } {
        crate::objects::device::take_back(owner.buffer());
    }
    // SAFETY: it opened, and has no users, no DMA objects, and no buffer that will be used again.
    unsafe { Sealed::destroy(pool) };
    #[cfg(not(target_os = "none"))]
    if let Some(device) = device {
        return crate::objects::device::finish(device);
    }
    VTCM_OK
}

/// Reads the pool's counters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pool_stats(
    pool: *const vtcm_pool,
    stats: *mut vtcm_stats,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let vtcm::Stats { capacity, used, free, peak, largest_hole, failures, buffers, .. } =
                pool.allocator().stats();
            output(stats)?.write(vtcm_stats {
                capacity,
                used,
                free,
                peak,
                largest_hole,
                failures,
                buffers,
            });
            Ok(())
        })
    }
}

/// Checks that the record of the region's blocks agrees with itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_pool_check(pool: *const vtcm_pool) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe { Object::call(pool, |pool| Ok(pool.allocator().check()?)) }
}

/// Writes the pool's latest error, from any thread, with its numbers. The text is cut to fit
/// `size` bytes, terminator included; 200 are enough.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vtcm_last_error(
    pool: *const vtcm_pool,
    text: *mut c_char,
    size: usize,
) -> vtcm_status {
    // SAFETY: the crate's contract.
    unsafe {
        Object::call(pool, |pool| {
            let guard = pool.table.guard();
            let failure = pool.last_failure.get();
            drop(guard);
            pointer::write_text(text, size, &failure)
        })
    }
}
