//! From which size it pays to split a fill or a copy among threads, beside `memset` and `memcpy`.

use std::hint::black_box;
use std::thread;
use std::time::Instant;

use vtcm::{Layout, Pool, Slot, Span};

const LARGEST: usize = 64 << 20;

/// The microseconds of the best of many calls. Waiting for threads makes this wall time.
fn best(len: usize, mut work: impl FnMut()) -> f64 {
    let call = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64() * 1e6
    };
    (0..(8 * LARGEST / len).clamp(30, 300)).map(call).fold(f64::MAX, f64::min)
}

/// Calls `work(part, offset)` for each of `parts`: the last here, the others on new threads.
fn split(span: &mut Span, parts: usize, work: impl Fn(&mut Span, usize) + Sync) {
    let (part_len, work) = (span.len() / parts / 128 * 128, &work);
    let mut rest = span.view_mut(..).unwrap();
    thread::scope(|scope| {
        for index in 0..parts - 1 {
            let (mut part, after) = rest.split_at(part_len).unwrap();
            scope.spawn(move || work(&mut part, index * part_len));
            rest = after;
        }
        work(&mut rest, (parts - 1) * part_len);
    });
}

fn main() -> vtcm::Result<()> {
    let threads = thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
    let source: Vec<u8> = (0..LARGEST).map(|i| (i % 251) as u8).collect();
    let (mut region, mut slots) = (vec![1; LARGEST + 128], [Slot::EMPTY; 4]);
    let pool = Pool::new(&mut region, &mut slots)?;

    println!("Microseconds, with 1 thread and with {threads}, which each call starts.");
    let heads = ["KiB", "memset", "fill", "fill split", "memcpy", "copy", "copy split"];
    println!("{}", heads.map(|head| format!("{head:>11}")).concat());
    for len in (16..=LARGEST.ilog2()).map(|power| 1 << power) {
        let (mut buffer, source) = (pool.alloc(Layout::flat(len)?)?, &source[..len]);
        let mut times = Vec::new();

        let bytes = buffer.as_mut_slice()?;
        times.push(best(len, || black_box(&mut *bytes).fill(black_box(7))));
        for parts in [1, threads] {
            let byte = black_box(parts as u8);
            times.push(best(len, || split(&mut buffer, parts, |part, _| part.fill(byte).unwrap())));
            assert!(buffer.as_slice()?.iter().all(|&found| found == byte));
        }

        let bytes = buffer.as_mut_slice()?;
        times.push(best(len, || black_box(&mut *bytes).copy_from_slice(black_box(source))));
        for parts in [1, threads] {
            buffer.fill(0)?;
            let copy = |part: &mut Span, offset: usize| {
                part.copy_from_slice(&source[offset..][..part.len()]).unwrap();
            };
            times.push(best(len, || split(&mut buffer, parts, copy)));
            assert!(buffer.as_slice()? == source);
        }
        let cells: String = times.iter().map(|time| format!("{time:>11.1}")).collect();
        println!("{:>11}{cells}", len >> 10);
    }
    Ok(())
}
