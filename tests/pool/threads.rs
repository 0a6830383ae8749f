//! Several threads on one pool. `.ci/long` also runs these under the thread sanitizer.

use std::sync::{Mutex, mpsc};
use std::thread;

use vtcm::{CriticalSectionLock, Error, Layout, Lock, Pool, Slot, Span};

fn with_pool<L: Lock>(lock: L, test: impl FnOnce(&Pool<'_, L>)) {
    let (mut region, mut slots) = (vec![0; 64 << 10], vec![Slot::EMPTY; 600]);
    let pool = Pool::new(&mut region, &mut slots).unwrap().with_lock(lock);
    test(&pool);
    pool.check().unwrap();
    assert_eq!(pool.stats().largest_hole, pool.stats().capacity);
}

fn is_all(span: &Span, byte: u8) -> bool {
    span.pieces().unwrap().flatten().all(|&found| found == byte)
}

/// Keeps a few buffers of its own byte, in a pool that is tight enough to scatter them.
fn churn<L: Lock>(pool: &Pool<'_, L>, byte: u8) {
    let (mut held, mut granted) = (std::collections::VecDeque::new(), 0);
    for round in 0..10_000_000 {
        let layout = Layout::segmented(1 + (round + usize::from(byte)) % 13, 250).unwrap();
        match pool.alloc(layout) {
            Ok(mut buffer) => {
                buffer.fill(byte).unwrap();
                buffer.shrink_to(buffer.capacity() - round % 3 * 100).unwrap();
                held.push_back(buffer);
                granted += 1;
            }
            Err(Error::Exhausted { .. } | Error::Fragmented { .. }) => thread::yield_now(),
            Err(error) => panic!("{error}"),
        }
        if held.len() > 8 {
            assert!(is_all(&held.swap_remove_back(round % 8).unwrap(), byte));
        }
        if granted == 2000 {
            return;
        }
    }
    panic!("only {granted} requests were granted");
}

fn share<L: Lock + Sync>(pool: &Pool<'_, L>) {
    thread::scope(|threads| {
        for byte in 1..=4 {
            threads.spawn(move || churn(pool, byte));
        }
        for _ in 0..200 {
            let walked: usize = pool.blocks().map(|block| block.len).sum();
            assert_eq!(walked, pool.stats().capacity);
        }
    });
}

#[test]
fn threads_share_a_pool_through_a_mutex() {
    with_pool(Mutex::new(()), share);
}

#[test]
fn threads_share_a_pool_through_a_critical_section() {
    with_pool(CriticalSectionLock::default(), share);
}

#[test]
fn a_buffer_is_freed_on_another_thread() {
    with_pool(Mutex::new(()), |pool| {
        let (sender, receiver) = mpsc::sync_channel(4);
        thread::scope(|threads| {
            threads.spawn(move || {
                for byte in 0..=255 {
                    let mut buffer = pool.alloc(Layout::segmented(3, 1000).unwrap()).unwrap();
                    buffer.fill(byte).unwrap();
                    sender.send((buffer, byte)).unwrap();
                }
            });
            assert_eq!(receiver.iter().filter(|(buffer, byte)| is_all(buffer, *byte)).count(), 256);
        });
    });
}

#[test]
fn each_thread_has_a_sub_pool_with_no_lock() {
    with_pool(Mutex::new(()), |pool| {
        thread::scope(|threads| {
            for byte in 1..=3 {
                threads.spawn(move || {
                    let mut share = pool.alloc(Layout::flat(16 << 10).unwrap()).unwrap();
                    churn(&share.sub_pool(&mut [Slot::EMPTY; 130]).unwrap(), byte);
                });
            }
        });
    });
}
