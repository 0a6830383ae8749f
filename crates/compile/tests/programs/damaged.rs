//! Edited tables are refused, or else run with no mistake that the simulator can see.

use std::collections::BTreeSet;

use vtcm::Error;
use vtcm::dma::Cache;
use vtcm::executor::{Band, Call};
use vtcm::program::{Program, ProgramError};
use vtcm::sim::Device;
use vtcm_compile::{Compiled, Settings};
use vtcm_graph::{Format, samples};
use vtcm_testkit::Rng;

use crate::{Memory, check, compile, random_model, read, reference_kernel, run, whole_outputs};

/// Takes every row that it can, and checks that none that it may write meets another.
fn touch_everything(call: &Call) -> vtcm::Result<()> {
    let bounds = |band: &Band| {
        Vec::from_iter((0..band.extent[0]).map(|row| band.row::<u8>(row).unwrap().as_ptr_range()))
    };
    let mut others = Vec::from_iter((0..20).filter_map(|it| call.input(it).ok()).flat_map(bounds));
    let (sums, scratch) = (call.sums(), call.scratch());
    if let Ok(sums) = &sums {
        assert!(sums.extent[..2] == [1, 1] && sums.row::<i32>(0)?.len() >= sums.extent[2]);
    }
    if let Ok(scratch) = &scratch {
        assert!(
            scratch.extent[..2] == [1, 1]
                && scratch.row::<u8>(0)?.as_ptr().addr().is_multiple_of(128)
        );
    }
    for mut band in (0..20).map(|it| call.output(it)).chain([sums, scratch]).flatten() {
        for row in bounds(&band) {
            assert!(others.iter().all(|other| other.end <= row.start || row.end <= other.start));
            others.push(row);
        }
        band.rows_mut::<u8>().try_for_each(|row| row.map(|bytes| bytes.fill(1)))?;
        std::hint::black_box((call.scale(band.tensor(), 1), call.zero_point(band.tensor(), 1)));
    }
    std::hint::black_box((call.text(), call.integers().last()));
    Ok(())
}

fn name(error: Error) -> String {
    let text =
        if let Error::Program(error) = error { format!("{error:?}") } else { format!("{error:?}") };
    text.split(' ').next().unwrap().into()
}

/// The words of one of the tables' sections.
fn section(compiled: &Compiled, index: usize) -> std::ops::Range<usize> {
    let len = |count| {
        compiled.sections[..count].iter().flat_map(|it| &it.records).map(|it| it.0.len()).sum()
    };
    len(index)..len(index + 1)
}

#[test]
fn any_edit_is_refused_or_harmless() {
    let (mut refusals, mut accepted) = (BTreeSet::new(), 0);
    for seed in 0..40 {
        let (model, mut rng) = (
            random_model(seed, &Settings { scratch: vec![(None, 64)], band_rows: 1 }),
            Rng::new(seed),
        );
        let (_, compiled) = compile(&model, 4 << 10);
        let constants = model.constants(&compiled);
        for _ in 0..if compiled.calls() < 100 { 200 } else { 0 } {
            let (mut words, part) =
                (compiled.words(), section(&compiled, rng.below(compiled.sections.len())));
            let [at, other] = [0; 2].map(|_| part.start + rng.below(part.len()));
            words[at] = match rng.below(6) {
                0 => words[at].wrapping_add([1, 128, 256, 1 << 16][rng.below(4)]),
                1 => words[at].wrapping_sub([1, 128, 256, 1 << 16][rng.below(4)]),
                2 => words[at] ^ 1 << rng.below(32),
                3 => [0, 1, u32::MAX, 1 << 31][rng.below(4)],
                _ => words[other],
            };
            println!("network {seed}, word {at}");
            match check(&words, &constants) {
                Err(error) => _ = refusals.insert(name(error)),
                Ok(program) => {
                    let ends =
                        program.inputs().iter().chain(program.outputs()).map(|it| it.bytes());
                    if ends
                        .chain([program.peak(), program.ddr_bytes()])
                        .all(|bytes| bytes < 1 << 18)
                    {
                        let device = Device::with_vtcm(program.peak().next_multiple_of(128));
                        run(
                            &device,
                            (program, Cache::Coherent),
                            &mut Memory::seeded(&program),
                            touch_everything,
                        );
                        accepted += 1;
                    }
                }
            }
        }
    }
    let expected = [
        "Damaged",
        "NotThere",
        "OtherConstants",
        "OutOfTurn",
        "TensorsOverlap",
        "Unfinished",
        "Version",
    ];
    assert!(refusals.iter().eq(expected) && accepted > 100, "{refusals:?} {accepted}");
}

/// Moving a buffer or dropping a wait changes no operator, so what the checker passes has to be right.
#[test]
fn an_edit_of_where_and_when_is_refused_or_gives_the_same_outputs() {
    const BUFFER_WORDS: usize = 7;
    let (mut refused, mut accepted) = (0, 0);
    for seed in 0..60 {
        let (model, mut rng) = (random_model(seed, &Settings::default()), Rng::new(seed));
        let (_, compiled) = compile(&model, 4 << 10);
        let (constants, expected) = (model.constants(&compiled), whole_outputs(&model));
        let (buffers, actions) = (section(&compiled, 2), section(&compiled, 7));
        for _ in 0..if compiled.calls() < 100 { 20 } else { 0 } {
            let mut words = compiled.words();
            let waits = Vec::from_iter(actions.clone().filter(|&at| words[at] == 0));
            match rng.below(2) {
                0 => {
                    words[buffers.start
                        + BUFFER_WORDS * rng.below(buffers.len() / BUFFER_WORDS)
                        + 1] = 128 * rng.below(40) as u32
                }
                _ => {
                    words.remove(waits[rng.below(waits.len())]);
                    words[section(&compiled, 0).end - 1] -= 1;
                }
            }
            let Ok(program) = check(&words, &constants).inspect_err(|_| refused += 1) else {
                continue;
            };
            let (device, mut memory) =
                (Device::with_vtcm(program.peak().next_multiple_of(128)), Memory::seeded(&program));
            run(&device.with_seed(seed), (program, Cache::Coherent), &mut memory, reference_kernel);
            assert!(memory.outputs == expected, "network {seed}");
            accepted += 1;
        }
    }
    assert!(refused > 100 && accepted > 100, "{refused} {accepted}");
}

#[test]
fn other_constants_and_too_little_scratch_are_refused() {
    let model = read(samples::residual_network(), Format::Tflite, &Settings::default());
    let (_, compiled) = compile(&model, 4 << 10);
    let (words, file) = (compiled.words(), model.constants(&compiled));
    let (graph, changed) =
        (model.graph(), |at: usize| [&file[..at], &[!file[at]], &file[at + 1..]].concat());
    let weights = graph
        .tensors
        .iter()
        .find(|it| it.shape.len() == 4 && graph.location(&it.data).is_some())
        .unwrap();
    assert!(check(&words, &changed(graph.location(&weights.data).unwrap().start)).is_ok());
    let scale = &graph.tensors[graph.outputs[0]].quantisation.as_ref().unwrap().scales;
    let retrained = changed(graph.location(&scale.data).unwrap().start);
    for constants in [&file[..file.len() - 1], &retrained] {
        assert!(matches!(
            check(&words, constants),
            Err(Error::Program(ProgramError::OtherConstants { .. }))
        ));
    }
    assert!(check(&words, &[&file[..], &[0; 100]].concat()).is_ok());
    assert!(matches!(
        check(&words[..words.len() - 1], &file),
        Err(Error::Program(ProgramError::Damaged { .. }))
    ));
    let refusal = Program::check(&words, &file, &mut vec![0; compiled.scratch_words - 1]);
    assert!(matches!(refusal, Err(Error::TableTooSmall { .. })));
}

#[test]
fn a_tensor_whose_type_or_shape_disagrees_with_its_bands_is_refused() {
    let model = random_model(0, &Settings::default());
    let (_, compiled) = compile(&model, 4 << 10);
    let (constants, first) = (model.constants(&compiled), section(&compiled, 1).start);
    let (element, first_axis, scale_axis, f32_code) = (0, 6, 15, 5);
    let edits = [(element, f32_code), (first_axis, 1_000_000), (first_axis, 0), (scale_axis, 99)];
    for (field, value) in edits {
        let mut words = compiled.words();
        words[first + field] = value;
        let refusal = check(&words, &constants).unwrap_err();
        assert!(
            matches!(refusal, Error::Program(ProgramError::Damaged { word, .. }) if word == first)
        );
    }
}
