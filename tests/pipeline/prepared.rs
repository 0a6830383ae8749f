//! A pipeline that is prepared once, and run on other memory and with other lengths.

use vtcm::dma::{Cache, Descriptor, Dma, Format};
use vtcm::pipeline::{Axis, Pipeline, PipelineError};
use vtcm::sim::Device;
use vtcm::{Error, Layout, Result, Scope};
use vtcm_testkit::Rng;

use crate::with_device;

/// Lengths, places and engines repeat often, so that most runs start from what the last one left.
#[test]
fn each_run_has_its_own_memory_length_and_engine() -> Result<()> {
    const MOST: usize = 20;
    let (device, mut rng) = (Device::v68(), Rng::new(1));
    let (pool, mut rings) = (device.pool(), [(); 2].map(|()| [Descriptor::EMPTY; 8]));
    let ([narrow, wide], rows) = (&mut rings, Layout::flat(MOST * 128)?);
    let mut engines = [
        Dma::new(device.engine().with_format(Format::Narrow), narrow)?,
        Dma::new(device.engine().with_format(Format::Wide), wide)?,
    ];
    for tile in [1, 3, 8, MOST] {
        let (mut first, mut pipeline) = ([0_u8; MOST * 128], Pipeline::new(&[MOST])?);
        let axes = [Axis::along(0, MOST), Axis::whole(128)];
        let x = pipeline.input(&[0_u8; MOST * 128][..], axes)?;
        let y = pipeline.output(&mut first[..], axes)?;
        pipeline.set_tiles(&[tile])?;
        let mut tiles = [pool.alloc(pipeline.layout()?)?, pool.alloc(pipeline.layout()?)?];
        let (mut prepared, mut len, mut scopes) = (pipeline.prepare(), MOST, [Scope::Ddr; 2]);
        for round in 0..200_u8 {
            len = if rng.below(3) == 0 { rng.below(MOST + 1) } else { len };
            if rng.below(4) == 0 {
                scopes[rng.below(2)] = [Scope::Ddr, Scope::Vtcm][rng.below(2)];
            }
            let (mut from, mut to) =
                (pool.alloc_in(scopes[0], rows)?, pool.alloc_in(scopes[1], rows.zeroed())?);
            let values = Vec::from_iter((0..MOST * 128).map(|at| round ^ (at / 100) as u8));
            from.copy_from_slice(&values)?;
            let pipeline = prepared.pipeline();
            pipeline.set_input(x, &from)?;
            pipeline.set_output(y, &mut to)?;
            pipeline.set_extents(&[len])?;
            pipeline.set_cache([Cache::Coherent, Cache::Bypass][rng.below(2)]);
            let (dma, tiles) = (&mut engines[rng.below(2)], &mut tiles[rng.below(2)]);
            pipeline.run(dma, tiles, &mut (), |step| {
                step.output(y)?.copy_from_slice(&step.input(x)?);
                Result::<()>::Ok(())
            })?;
            let (written, rest) = to.as_slice()?.split_at(len * 128);
            assert!(written == &values[..len * 128] && rest.iter().all(|&byte| byte == 0));
        }
    }
    Ok(())
}

#[test]
fn a_run_needs_all_its_memory_and_tables_again() {
    with_device(|_, pool, dma| {
        let (rows, ids, ranges) = ([0_u8; 40], [1, 3, 0], [[0, 3]; 2]);
        let (mut pipeline, mut tiles) = (Pipeline::new(&[2, 3])?, pool.alloc(Layout::flat(256)?)?);
        let x = pipeline.input(&rows[..], [Axis::indexed(1, 4), Axis::whole(10)])?;
        pipeline.set_tiles(&[1, 1])?;
        pipeline.set_indices(x, &ids)?;
        pipeline.set_visible(0, &ranges)?;
        let mut prepared = pipeline.prepare();
        let pipeline = prepared.pipeline();
        let mut run =
            |it: &mut Pipeline<'_>| it.run(dma, &mut tiles, &mut (), |_| Result::<()>::Ok(()));
        assert!(matches!(run(pipeline), Err(Error::TableTooSmall { needed: 3, .. })));
        pipeline.set_indices(x, &[1, 4, 0])?;
        assert!(matches!(run(pipeline), Err(Error::BadIndex { index: 4, .. })));
        pipeline.set_indices(x, &ids)?;
        assert!(matches!(
            run(pipeline),
            Err(Error::Pipeline(PipelineError::NoMemory { operand: 0, .. }))
        ));
        assert!(matches!(pipeline.set_input(x, &rows[1..]), Err(Error::OutOfBounds { .. })));
        pipeline.set_input(x, &rows[..])?;
        assert!(matches!(run(pipeline), Err(Error::TableTooSmall { needed: 2, .. })));
        pipeline.set_visible(0, &ranges)?;
        run(pipeline)
    });
}

#[test]
fn loops_are_never_longer_than_their_operands_were_checked_for() -> Result<()> {
    let most = |result| match result {
        Err(Error::Pipeline(PipelineError::LoopTooLong { most, .. })) => Some(most),
        _ => None,
    };
    let mut pipeline = Pipeline::new(&[10])?;
    assert_eq!(most(pipeline.set_extents(&[11])), Some(10));
    pipeline.set_extents(&[4])?;
    pipeline.input(&[0_u8; 4][..], [Axis::along(0, 4)])?;
    assert_eq!(most(pipeline.set_extents(&[5])), Some(4));
    assert_eq!(most(Pipeline::new(&[0])?.set_extents(&[1])), Some(0));
    Ok(())
}

#[test]
fn an_input_cannot_stand_for_an_output() -> Result<()> {
    let (mut bytes, axes) = ([0_u8; 4], [Axis::along(0, 4)]);
    let x = Pipeline::new(&[4])?.input(&[0_u8; 4][..], axes)?;
    let mut pipeline = Pipeline::new(&[4])?;
    pipeline.output(&mut bytes[..], axes)?;
    let refusal = pipeline.set_input(x, &[0_u8; 4][..]);
    assert!(matches!(refusal, Err(Error::Pipeline(PipelineError::NoSuchTile { .. }))));
    Ok(())
}
