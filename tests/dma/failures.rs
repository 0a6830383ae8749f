//! DMA when things go wrong: faults, timeouts, panics and `mem::forget`.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fs, mem};

use static_assertions::assert_not_impl_any;
use vtcm::dma::{Cache, Descriptor, Dma, DmaError, Engine, Format, Lent, Queue, Source, Stream};
use vtcm::sim::{Device, Mistake};
use vtcm::tensor::{ElementType, Shape};
use vtcm::{Buffer, Error, Layout, Pool, Result, Scope, ViewMut};

assert_not_impl_any!(Engine: Send, Sync);
assert_not_impl_any!(Dma<'static>: Send, Sync);
assert_not_impl_any!(Queue<'static, 'static>: Send, Sync);
assert_not_impl_any!(Lent<'static, ViewMut<'static>>: Send, Sync);

const LEN: usize = 1024;

fn bench(test: impl FnOnce(&Device, &Pool<'_>, &mut Dma<'_>) -> Result<()>) -> Vec<Mistake> {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 2]);
    let mut dma = Dma::new(device.engine(), &mut ring).unwrap();
    dma.set_timeout(100);
    test(&device, &device.pool(), &mut dma).unwrap();
    device.finish().iter().map(|report| report.mistake()).collect()
}

fn zeros<'p>(pool: &'p Pool<'_>, scope: Scope) -> Result<Buffer<'p>> {
    pool.alloc_in(scope, Layout::flat(LEN)?.zeroed())
}

#[track_caller]
fn dma_error<T: std::fmt::Debug>(result: Result<T>) -> DmaError {
    match result {
        Err(Error::Dma(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_fault_loses_nothing() {
    let mistakes = bench(|device, pool, dma| {
        let (src, mut home) = (vec![1; 8 << 16], zeros(pool, Scope::Ddr)?);
        let rows = Shape::matrix(8, 128).with_pitch(1 << 16);
        let rows = Source::from(&src[..]).shaped(ElementType::U8, rows)?;
        dma.scope(|queue| {
            queue.with_cache(Cache::Bypass).copy(&mut home, rows, LEN)?;
            for _ in 0..3 {
                device.fail_dma();
                assert!(matches!(dma_error(queue.wait()), DmaError::Fault { .. }));
                assert_eq!(queue.poll()?, 1);
            }
            Ok(())
        })?;
        assert_eq!(home.as_slice()?, [1; LEN]);
        Ok(())
    });
    assert_eq!(mistakes, []);
}

#[test]
fn a_forgotten_loan_is_drained_by_its_scope() {
    let mistakes = bench(|_, pool, dma| {
        let (mut borrowed, owned) = (zeros(pool, Scope::Vtcm)?, zeros(pool, Scope::Vtcm)?);
        dma.scope(|queue| {
            let (mut borrowed, mut owned) = (queue.lend(&mut borrowed), queue.lend(owned));
            queue.copy(&mut owned, &[1; LEN], LEN)?;
            queue.copy(&mut borrowed, &owned, LEN)?;
            mem::forget((borrowed, owned));
            Ok(())
        })?;
        assert_eq!(borrowed.as_slice()?, [1; LEN]);
        Ok(())
    });
    assert_eq!(mistakes, [Mistake::Leak]);
}

#[test]
fn a_panic_drains_the_engine_or_stops_it() {
    for is_stalled in [false, true] {
        let mistakes = bench(|device, pool, dma| {
            let (mut home, mut later) = (zeros(pool, Scope::Ddr)?, [0; 8]);
            device.stall_dma(is_stalled);
            let unwound = catch_unwind(AssertUnwindSafe(|| {
                dma.scope(|queue| -> Result<()> {
                    queue.with_cache(Cache::Bypass).copy(&mut home, &[1; LEN], LEN)?;
                    std::panic::resume_unwind(Box::new(()))
                })
            }));
            assert!(unwound.is_err_and(|payload| payload.is::<()>()));
            device.stall_dma(false);
            dma.scope(|queue| queue.copy(&mut later, &[2; 8], 8))?;
            assert_eq!(home.as_slice()?, [u8::from(!is_stalled); LEN]);
            Ok(())
        });
        // Looking at what a cancelled transfer left is a mistake, but for a test like this.
        assert_eq!(mistakes, Vec::from_iter(is_stalled.then_some(Mistake::UnwrittenRead)));
    }
}

#[test]
fn a_buffer_dropped_after_a_timeout_is_not_written_later() {
    let mistakes = bench(|device, pool, dma| {
        let mut bystander = zeros(pool, Scope::Vtcm)?;
        let result = dma.scope(|queue| {
            let mut owned = queue.lend(zeros(pool, Scope::Vtcm)?);
            let mut bystander = queue.lend(&mut bystander);
            queue.copy(&mut owned, &[1; LEN], LEN)?;
            queue.copy(&mut bystander, &[1; LEN], LEN)?;
            device.stall_dma(true);
            let (error, owned) = owned.into_inner().unwrap_err();
            assert!(matches!(error, Error::Dma(DmaError::Timeout { polls: 100, .. })));
            drop(owned);
            device.stall_dma(false);
            let reused = zeros(pool, Scope::Vtcm)?;
            assert!(matches!(dma_error(bystander.wait()), DmaError::Cancelled { .. }));
            assert_eq!(reused.as_slice()?, bystander.wait()?.as_mut_slice()?);
            Ok(())
        });
        assert!(matches!(dma_error(result), DmaError::Cancelled { .. }));
        Ok(())
    });
    assert_eq!(mistakes, []);
}

#[test]
fn a_stream_goes_on_after_an_error() {
    let mistakes = bench(|device, pool, dma| {
        let (input, mut output) = (Vec::from_iter(0..=255), [0; 256]);
        let tiles = Layout::segmented(2, 16)?;
        let (mut ins, mut outs) = (pool.alloc(tiles)?, pool.alloc(tiles)?);
        let (mut stream, mut hangs) = (Stream::new(&input[..], &mut output[..]), vec![15, 5, 0]);
        let mut errors = 0;
        while let Err(error) = stream.run(dma, &mut ins, &mut outs, |tile| {
            tile.output.copy_from_slice(tile.input);
            if hangs.pop_if(|index| *index == tile.index).is_some() {
                device.stall_dma(true);
            }
            Ok(())
        }) {
            assert!(matches!(error, Error::Dma(DmaError::Timeout { .. })));
            device.stall_dma(false);
            errors += 1;
        }
        assert!(errors == 3 && output == input[..]);
        Ok(())
    });
    assert_eq!(mistakes, []);
}

#[test]
fn outside_a_scope_a_transfer_owns_its_buffers() -> Result<()> {
    let device = &*Box::leak(Box::new(Device::v66()));
    let pool = &*Box::leak(Box::new(device.pool()));
    let dma = Dma::new(device.engine(), vec![Descriptor::EMPTY; 2].leak())?;
    let queue = dma.unscoped();
    let mut tile = queue.lend(zeros(pool, Scope::Vtcm)?);
    queue.copy(&mut tile, &[1; LEN], LEN)?;
    let tile = tile.into_inner().map_err(|(error, _)| error)?;
    assert_eq!(tile.as_slice()?, [1; LEN]);

    let mut tile = queue.lend(tile);
    queue.copy(&mut tile, &[2; LEN], LEN)?;
    mem::forget(tile);
    mem::forget(dma);
    assert_eq!(pool.stats().used, LEN);
    assert!(device.take_reports().is_empty());
    Ok(())
}

#[test]
fn a_loan_to_one_engine_is_refused_by_another() {
    bench(|_, _, dma| {
        let (mut ring, mut bytes) = ([Descriptor::EMPTY; 2], [0; 8]);
        let mut other = Dma::new(Engine::software(), &mut ring)?;
        dma.scope(|queue| {
            let mut lent = queue.lend(ViewMut::from(&mut bytes[..]));
            let refused = other.scope(|other| other.copy(&mut lent, &[1; 8], 8));
            assert!(matches!(dma_error(refused), DmaError::OtherEngine { .. }));
            Ok(())
        })
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_range_beyond_32_bits_is_refused() {
    let path = format!("{}/sparse-{}", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let file = fs::File::options().read(true).append(true).create(true).open(&path).unwrap();
    file.set_len((1 << 32) + 1).unwrap();
    // SAFETY: nothing else knows the file.
    let huge = unsafe { memmap2::Mmap::map(&file) }.unwrap();
    bench(|_, _, dma| {
        let mut out = [1; 2];
        let ends = |stride| {
            Source::from(&huge[..]).shaped(ElementType::U8, Shape::vector(2).with_stride(stride))
        };
        let refused = dma.scope(|queue| queue.copy(&mut out, ends(1 << 32)?, 2));
        assert!(matches!(dma_error(refused), DmaError::Unmappable { .. }) && out == [1; 2]);
        dma.scope(|queue| queue.copy(&mut out, ends((1 << 32) - 2)?, 2))?;
        assert_eq!(out, [0; 2]);
        Ok(())
    });
    drop((huge, file));
    fs::remove_file(path).unwrap();
}

#[test]
fn a_stream_stops_at_its_kernels_error_and_goes_on_after_it() -> Result<()> {
    let device = Device::v66();
    let (pool, mut ring) = (device.pool(), [Descriptor::EMPTY; 8]);
    let mut dma = Dma::new(device.engine(), &mut ring)?;
    let tiles = Layout::segmented(2, 16)?;
    let (mut ins, mut outs) = (pool.alloc(tiles)?, pool.alloc(tiles)?);
    let (input, mut output) = (Vec::from_iter(0..100), [0; 100]);
    let mut stream = Stream::new(&input[..], &mut output[..]);
    for failing in [3, usize::MAX] {
        let result = stream.run(&mut dma, &mut ins, &mut outs, |tile| {
            vtcm::ViewMut::from(tile.output).write_at((tile.index == failing).into(), tile.input)
        });
        assert_eq!(matches!(result, Err(Error::OutOfBounds { .. })), failing == 3);
    }
    assert_eq!(output, input[..]);
    Ok(())
}

#[test]
fn dma_refuses_to_convert() -> Result<()> {
    use vtcm::tensor::{Tensor, TensorMut};
    let mut ring = [Descriptor::EMPTY; 4];
    let mut dma = Dma::new(vtcm::dma::Engine::software(), &mut ring)?;
    let (floats, mut ints, mut bytes) = ([1.0_f32], [0_i32], [0; 4]);
    let refused = dma.scope(|queue| {
        queue.copy(&mut bytes, Tensor::from(&floats[..]), 4)?;
        queue.copy(TensorMut::from(&mut ints[..]), Tensor::from(&floats[..]), 4)
    });
    assert_eq!(refused.unwrap_err().to_string(), "DMA moves bytes, and cannot convert F32 to I32");
    assert_eq!((ints, bytes), ([0], 1.0_f32.to_ne_bytes()));
    Ok(())
}

#[test]
fn descriptors_of_typical_copies() -> Result<()> {
    let device = Device::v68();
    let pool = device.pool();
    let ddr = |len| pool.alloc_in(Scope::Ddr, Layout::flat(len)?.align_to(1 << 20)?);
    let (mut home, mut rows) = (ddr(1 << 20)?, pool.alloc(Layout::segmented(64, 100)?.zeroed())?);
    let mut tile = pool.alloc(Layout::flat(8192)?.zeroed())?;
    let strided = Shape::matrix(3, 128).with_pitch(69_632);
    let mut text = String::new();
    for (title, format, case) in [
        ("6350 B into 64 padded segments", Format::Narrow, 0),
        ("1000 B past the cache, 28 B into a line", Format::Narrow, 1),
        ("3 rows at a pitch of 69632", Format::Narrow, 2),
        ("the same, wide", Format::Wide, 2),
    ] {
        let mut ring = [Descriptor::EMPTY; 4];
        let mut dma = Dma::new(device.engine().with_format(format), &mut ring)?;
        dma.scope(|queue| match case {
            0 => queue.copy(&mut rows, &home, 6350),
            1 => queue.with_cache(Cache::Bypass).copy(home.view_mut(28..)?, &tile, 1000),
            _ => queue.copy(&mut tile, Source::from(&home).shaped(ElementType::U8, strided)?, 384),
        })?;
        let count = dma.descriptor_count() as usize;
        drop(dma);
        writeln!(text, "{title}").unwrap();
        let first = ring[0].words();
        for mut words in ring[..count].iter().map(Descriptor::words) {
            // Addresses are shown from the first descriptor's, and links only as there or not.
            words[0] = words[0].min(1);
            (words[2], words[3]) =
                (words[2].wrapping_sub(first[2]), words[3].wrapping_sub(first[3]));
            writeln!(text, "  {words:08x?}").unwrap();
        }
    }
    insta::assert_snapshot!(text);
    Ok(())
}

#[test]
fn a_stream_refuses_to_go_on_with_tiles_of_another_size() -> Result<()> {
    let device = Device::v66();
    let (pool, mut ring) = (device.pool(), [Descriptor::EMPTY; 8]);
    let mut dma = Dma::new(device.engine(), &mut ring)?;
    let tiles = |len| pool.alloc(Layout::segmented(2, len)?);
    let copy = |tile: vtcm::dma::Tile<'_>| {
        tile.output.copy_from_slice(tile.input);
        Ok(())
    };
    let (input, mut output) = ([7; 1024], [0; 1024]);
    let mut stream = Stream::new(&input[..], &mut output[..]);
    let progress = stream.run_until(&mut dma, &mut tiles(128)?, &mut tiles(128)?, || true, copy)?;
    assert_eq!(progress, vtcm::dma::Progress::Paused);

    // Going on from tile 1 of these would leave out bytes 128 to 511.
    let refused = stream.run(&mut dma, &mut tiles(512)?, &mut tiles(512)?, copy).unwrap_err();
    assert_eq!(refused.to_string(), "the stream began with tiles of 128 B, and now has 512 B");
    stream.run(&mut dma, &mut tiles(128)?, &mut tiles(128)?, copy)?;
    assert_eq!(output, input);
    Ok(())
}
