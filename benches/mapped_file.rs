//! The time for 4 KiB loads from a mapped file, over that of a seek and a read, with a warm cache.

mod timing;

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use memmap2::Mmap;
use vtcm::tensor::Weights;
use vtcm::{Layout, Pool, Slot};

const LOAD: usize = 4096;

/// Every block of a file, in an order that no prefetcher follows, over and over.
fn offsets(file_len: usize) -> impl FnMut() -> usize {
    let mut block = 0usize;
    move || {
        block = block.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) & (file_len / LOAD - 1);
        block * LOAD
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut region, mut slots) = (vec![0; 3 * LOAD], [Slot::EMPTY; 8]);
    let pool = Pool::new(&mut region, &mut slots)?;
    let (mut loaded, mut read) =
        (pool.alloc(Layout::flat(LOAD)?)?, pool.alloc(Layout::flat(LOAD)?)?);
    let read = read.as_mut_slice()?;
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mapped_file.bin");

    println!("{:>8} {:>10} {:>14} {:>6}", "file MiB", "vtcm ns", "seek+read ns", "ratio");
    for file_len in [1 << 20, 16 << 20, 128 << 20] {
        let contents: Vec<u8> = (0..file_len).map(|i| (i % 251) as u8).collect();
        fs::write(&path, &contents)?;
        let mut file = File::open(&path)?;
        // SAFETY: nothing changes the file while it is mapped.
        let weights = Weights::new(unsafe { Mmap::map(&file) }?)?;
        // This also faults every page in.
        for (index, block) in contents.chunks(LOAD).enumerate() {
            weights.load(&mut loaded, index * LOAD, LOAD)?;
            assert!(loaded.as_slice()? == block);
        }

        // Half a cycle apart, so that neither finds what the other has just brought into the cache.
        let (mut ours, mut theirs, mut last) = (offsets(file_len), offsets(file_len), 0);
        (0..file_len / LOAD / 2).for_each(|_| last = theirs());
        let (mapped, seeking) = timing::race(
            || weights.load(black_box(&mut loaded), ours(), black_box(LOAD)).unwrap(),
            || {
                last = theirs();
                file.seek(SeekFrom::Start(last as u64)).unwrap();
                file.read_exact(black_box(&mut *read)).unwrap();
            },
        );
        assert!(*read == contents[last..][..LOAD]);
        println!("{:>8} {mapped:>10.1} {seeking:>14.1} {:>6.2}", file_len >> 20, mapped / seeking);
    }
    Ok(fs::remove_file(path)?)
}
