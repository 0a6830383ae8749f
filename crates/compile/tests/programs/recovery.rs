//! A fault at every point of small programs. Running again gives the right outputs.

use vtcm::Error;
use vtcm::dma::{Cache, Descriptor, Dma, DmaError};
use vtcm::lease::Contents;
use vtcm::program::{Program, ProgramError};
use vtcm::sim::{Device, Fault};
use vtcm_compile::Settings;

use crate::{Memory, check, compile, random_model, reference_kernel, whole_outputs};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Injected(Fault),
    /// The kernel fails after it has done its work, so that sums would count a band twice.
    Kernel,
    LossyYield,
}

/// Gives the outputs and the kernel's calls, unless the trouble comes after the run's end.
fn recover(
    program: Program<'_>,
    capacity: usize,
    trouble: Trouble,
    point: u32,
) -> Option<(Vec<Vec<u8>>, u32)> {
    let (device, mut memory) =
        (Device::with_vtcm(capacity).with_seed(point.into()), Memory::seeded(&program));
    let (lease, mut ring, mut calls) = (device.lease(), [Descriptor::EMPTY; 4], 0);
    let (mut dma, (inputs, mut outputs, ddr)) =
        (Dma::new(device.engine(), &mut ring).unwrap(), memory.views());
    dma.set_timeout(3);
    if let Trouble::Injected(fault) = trouble {
        device.inject(fault, if fault == Fault::Acquire { 0 } else { point });
    }
    let mut executor = lease.pool().program_executor(program, ddr).unwrap();
    let cache = [Cache::Coherent, Cache::Bypass][point as usize % 2];
    let mut inference = executor.inference(&inputs, &mut outputs).unwrap().with_cache(cache);
    let mut yielder = lease.set_aside(
        (),
        if trouble == Trouble::LossyYield { Contents::Lost } else { Contents::Saved },
    );
    let mut run = || {
        inference.run(&mut dma, &mut yielder, |call| {
            reference_kernel(call)?;
            calls += 1;
            match trouble {
                _ if calls != point + 1 => {}
                Trouble::Kernel => return call.input(99).map(drop),
                Trouble::LossyYield | Trouble::Injected(Fault::Acquire) => device.request_release(),
                Trouble::Injected(_) => {}
            }
            Ok(())
        })
    };
    match (trouble, run().err()?) {
        (Trouble::Injected(Fault::Dma), Error::Dma(DmaError::Fault { .. }))
        | (Trouble::Injected(Fault::Stall), Error::Dma(DmaError::Timeout { .. }))
        | (Trouble::Injected(Fault::Acquire), Error::Lease(_))
        | (
            Trouble::Kernel,
            Error::Program(ProgramError::NoSuchInput { .. } | ProgramError::NoSuchOutput { .. }),
        )
        | (Trouble::LossyYield, Error::Lost { .. }) => run().unwrap(),
        unexpected => panic!("{unexpected:?}"),
    }
    drop(executor);
    Some((memory.outputs, calls))
}

#[test]
fn a_run_goes_on_after_a_fault_at_any_point() {
    let (mut models, mut restarts) = (0, 0);
    for seed in 0..60 {
        let model = random_model(seed, &Settings::default());
        let (capacity, compiled) = compile(&model, 3 << 10);
        let (words, constants, all) =
            (compiled.words(), model.constants(&compiled), compiled.calls() as u32);
        if !(8..40).contains(&all) {
            continue;
        }
        let (program, expected) = (check(&words, &constants).unwrap(), whole_outputs(&model));
        let injected = [Fault::Dma, Fault::Stall, Fault::Acquire].map(Trouble::Injected);
        for trouble in injected.into_iter().chain([Trouble::Kernel, Trouble::LossyYield]) {
            let runs = (0..60)
                .map_while(|point| Some((point, recover(program, capacity, trouble, point)?)));
            let checked = runs.inspect(|(point, (outputs, calls))| {
                assert!(*outputs == expected, "network {seed}, {trouble:?} at {point}");
                match trouble {
                    Trouble::Injected(_) => assert_eq!(*calls, all),
                    Trouble::Kernel if *calls == all + 1 => {}
                    _ => assert_eq!(*calls, all + point + 1),
                }
                restarts += usize::from(trouble == Trouble::Kernel && *calls != all + 1);
            });
            assert!(checked.count() > 1);
        }
        models += 1;
    }
    assert!(models >= 5 && restarts != 0, "{models} {restarts}");
}
