//! Random networks at random capacities, against the same networks run whole.

use vtcm::dma::Cache;
use vtcm::program::Op;
use vtcm::sim::Device;
use vtcm_compile::{Cut, Holds, Outcome, Settings};
use vtcm_testkit::Rng;

use crate::{Memory, check, compile, random_model, reference_kernel, run, whole_outputs};

/// `VTCM_NETWORKS=20000` tries more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("VTCM_NETWORKS").map_or(150, |count| count.parse().unwrap())
}

#[test]
fn any_capacity_gives_the_outputs_of_a_whole_run() {
    let (mut tiled, mut fused, mut spilled, mut early) = (0, 0, 0, 0);
    for seed in seeds() {
        let mut rng = Rng::new(seed);
        let scratch = [vec![], vec![(None, 100)], vec![(Some(Op::Convolution), 300), (None, 1)]]
            [rng.below(3)]
        .clone();
        let settings = Settings { band_rows: [1, 1, 2, 4][rng.below(4)], scratch };
        let model = random_model(seed, &settings);
        let expected = whole_outputs(&model);
        for capacity in [128, 2048 + rng.below(4096), 4096 + rng.below(16384)] {
            println!("network {seed} in {capacity} B");
            let (capacity, compiled) = compile(&model, capacity as u64);
            let (words, constants) = (compiled.words(), model.constants(&compiled));
            let program = check(&words, &constants).unwrap();
            let (mut memory, cache) =
                (Memory::seeded(&program), [Cache::Coherent, Cache::Bypass][rng.below(2)]);
            let preemption = [0, 40 + compiled.calls() as u32][rng.below(2)];
            let device = Device::with_vtcm(capacity).with_seed(seed).with_preemption(preemption);
            run(&device, (program, cache), &mut memory, |call| {
                let wanted = settings
                    .scratch
                    .iter()
                    .find(|it| it.0.is_none_or(|kind| kind == call.operator().kind()));
                let given = call.scratch().and_then(|mut it| {
                    it.row_mut::<u8>(0).map(|bytes| bytes.fill(7)).map(|()| it.extent[2])
                });
                assert_eq!(given.ok(), wanted.map(|it| it.1 as usize));
                reference_kernel(call)
            });
            assert!(memory.outputs == expected && memory.inputs == Memory::seeded(&program).inputs);
            if preemption == 0 && cache == Cache::Coherent {
                assert_eq!(device.counts().waited, compiled.waited_bytes);
            }
            tiled += compiled.groups.iter().filter(|it| matches!(it.cut, Cut::Tiles(_))).count();
            fused +=
                compiled.buffers.iter().filter(|it| matches!(it.holds, Holds::Ring(_))).count();
            early += compiled.buffers.iter().filter(|it| it.life != it.groups).count();
            spilled += usize::from(compiled.ddr_bytes != 0);
        }
    }
    assert!(
        [tiled, fused, spilled, early].iter().all(|&count| count > 50),
        "{tiled} {fused} {spilled} {early}"
    );
}

#[test]
fn the_least_capacity_is_what_the_refusal_and_the_search_say() {
    for seed in seeds() {
        println!("network {seed}");
        let model = random_model(seed, &Settings::default());
        let (least, _) = compile(&model, 0);
        assert!(matches!(model.compile(least as u64 - 1).unwrap(), Outcome::DoesNotFit { .. }));
        let (capacity, compiled) = model.compile_for_least_traffic().unwrap();
        assert!(compiled.peak as u64 <= capacity && compiled.traffic() <= model.compulsory_bytes());
        assert_eq!(compile(&model, capacity).1.words(), compiled.words());
    }
}

#[test]
fn bands_start_on_multiples_of_the_rows_asked_for() {
    let file = vtcm_graph::samples::residual_network();
    let model = crate::read(
        file,
        vtcm_graph::Format::Tflite,
        &Settings { band_rows: 4, ..Settings::default() },
    );
    for capacity in [6 << 10, 40 << 10] {
        let (capacity, compiled) = compile(&model, capacity);
        let (words, constants, mut cut) = (compiled.words(), model.constants(&compiled), 0);
        let program = check(&words, &constants).unwrap();
        run(
            &Device::with_vtcm(capacity),
            (program, Cache::Coherent),
            &mut Memory::seeded(&program),
            |call| {
                let (mut y, x) = (call.output(0)?, call.input(0)?);
                let band = if call.has_sums() { x } else { &y };
                let end = band.start[0] + band.extent[0];
                assert!(
                    band.start[0] % 4 == 0
                        && (end % 4 == 0 || end == band.tensor().extent[0] as usize)
                );
                cut += usize::from(band.start[0] != 0);
                y.rows_mut::<u8>().try_for_each(|row| row.map(|bytes| bytes.fill(0)))
            },
        );
        assert!(cut > 10);
    }
}
