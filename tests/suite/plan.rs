//! Planning on the target, and running a plan in an arena.

use alloc::{vec, vec::Vec};

use vtcm::dma::{Descriptor, Dma, Engine};
use vtcm::plan::{Plan, Planner, Schedule, Status, Tensor, Use};
use vtcm::{Error, Layout, Pool, Slot};

use crate::harness::Rng;

fn random_tensors(count: usize) -> Vec<Tensor> {
    let mut rng = Rng::new(6);
    let tensor = |born| Tensor::new(born..born + 4 + rng.below(9), 1000 + rng.below(4000));
    (0..count).map(tensor).collect()
}

fn a_searched_plan_keeps_every_live_tensor_intact(scratchpad: &mut [u8]) {
    let tensors = random_tensors(60);
    let (mut offsets, mut scratch) = (vec![0; 60], vec![0; Planner::scratch_len(60)]);
    let greedy = Planner::new(&tensors).with_budget(0).run(&mut offsets, &mut scratch).unwrap();
    let outcome = Planner::new(&tensors).run(&mut offsets, &mut scratch).unwrap();
    assert!(outcome.peak == outcome.max_load && outcome.peak < greedy.peak);

    let mut slots = [Slot::EMPTY; 2];
    let pool = Pool::new(&mut scratchpad[..outcome.peak], &mut slots).unwrap();
    let mut arena = pool.arena(Plan::check(&tensors, &offsets, &mut scratch).unwrap()).unwrap();
    for now in 0..60 {
        let mut step = arena.at(now);
        step.view_mut(now).unwrap().fill(now as u8).unwrap();
        for (index, tensor) in tensors.iter().enumerate() {
            match step.view(index).and_then(|view| view.into_slice()) {
                Ok(bytes) => assert_eq!(bytes, vec![index as u8; tensor.size()]),
                Err(error) => assert!(matches!(error, Error::NotAlive { .. })),
            }
            assert_eq!(step.view(index).is_ok(), tensor.steps().contains(&now));
        }
    }
}

fn a_step_lends_each_live_tensor_once(scratchpad: &mut [u8]) {
    let tensors = [
        Tensor::new(0..2, 100),
        Tensor::new(1..3, 100).align_to(2048),
        Tensor::new(2..3, 100),
        Tensor::new(0..3, 0).pin_at(1 << 20),
    ];
    let offsets = [0, 2048, 0, 1 << 20];
    let plan = Plan::check(&tensors, &offsets, &mut [0; Plan::scratch_len(4)]).unwrap();
    let mut slots = [Slot::EMPTY; 4];
    let pool = Pool::new(&mut scratchpad[128..16 << 10], &mut slots).unwrap();
    let _neighbour = pool.alloc(Layout::flat(1).unwrap()).unwrap();
    let mut arena = pool.arena(plan).unwrap();

    let mut step = arena.at(1);
    let [mut input, mut output, empty] = step.views_mut([0, 1, 3]).unwrap();
    input.fill(7).unwrap();
    output.copy_from(&input, 100).unwrap();
    assert_eq!(output.as_slice().unwrap(), [7; 100]);
    assert_eq!((output.as_slice().unwrap().as_ptr().addr() % 2048, empty.len()), (0, 0));
    assert!(matches!(step.views_mut([0, 1, 0]), Err(Error::LentTwice { tensor: 0, .. })));
    assert!(matches!(step.views_mut([0, 2]), Err(Error::NotAlive { tensor: 2, step: 1, .. })));
    assert!(matches!(step.view(4), Err(Error::NotAlive { tensor: 4, .. })));
    drop(arena);
    assert_eq!(pool.stats().used, 128);
}

fn an_executor_spills_and_fills_by_dma(scratchpad: &mut [u8]) {
    // Tensor 0 makes way for tensor 1, and comes back while tensor 2 is written.
    let stays = [
        Tensor::new(0..1, 256),
        Tensor::new(1..2, 512),
        Tensor::new(2..3, 256),
        Tensor::new(2..4, 256),
    ];
    let homes = [Tensor::new(0..4, 256), Tensor::new(0..1, 0), Tensor::new(0..1, 0)];
    let uses = [
        (0, Use::Spill { tensor: 0, stay: 0 }),
        (1, Use::Write { tensor: 1, stay: 1 }),
        (2, Use::Write { tensor: 2, stay: 2 }),
        (3, Use::Fill { tensor: 0, stay: 3 }),
    ];
    let scratch = &mut [0; Schedule::scratch_len(4, 3)];
    let stays = Plan::check(&stays, &[0, 0, 0, 256], scratch).unwrap();
    let homes = Plan::check(&homes, &[0; 3], scratch).unwrap();
    let schedule = Schedule::check(stays, homes, &uses, scratch).unwrap();

    let (mut slots, mut ring, mut ddr) = ([Slot::EMPTY; 2], [Descriptor::EMPTY; 4], [0; 256]);
    let pool = Pool::new(&mut scratchpad[..512], &mut slots).unwrap();
    let mut dma = Dma::new(Engine::software(), &mut ring).unwrap();
    let mut executor = pool.executor(schedule, ddr.as_mut_slice().into()).unwrap();
    for value in 1..=3 {
        executor
            .step(&mut dma, |mut operands, _| operands.next().unwrap().view.fill(value))
            .unwrap();
    }
    let read = executor.step(&mut dma, |operands, _| {
        let [first] = operands.select([0])?;
        assert_eq!(first.view.as_slice()?, [1; 256]);
        Ok::<_, vtcm::Error>(())
    });
    assert_eq!((read, executor.next_step(), executor.traffic().filled_early), (Ok(()), None, 256));
}

fn alignment_can_make_the_max_load_impossible(_: &mut [u8]) {
    let tensors = [Tensor::new(0..1, 128).align_to(256).pad_to(128); 3];
    let planner = Planner::new(&tensors).with_capacity(512);
    let outcome = planner.run(&mut [0; 3], &mut vec![0; Planner::scratch_len(3)]).unwrap();
    assert_eq!((outcome.status, outcome.max_load), (Status::Infeasible, 384));
    assert_eq!((outcome.lower_bound, outcome.peak), (640, 640));
}

fn sizes_that_would_wrap_are_refused(_: &mut [u8]) {
    let tensors = [Tensor::new(0..1, usize::MAX / 4 + 1); 4];
    let refusal = Planner::new(&tensors).run(&mut [0; 4], &mut vec![0; Planner::scratch_len(4)]);
    assert!(matches!(refusal, Err(Error::PlanOverflow { tensor: 1, .. })));
}

tests!(
    a_searched_plan_keeps_every_live_tensor_intact,
    a_step_lends_each_live_tensor_once,
    an_executor_spills_and_fills_by_dma,
    alignment_can_make_the_max_load_impossible,
    sizes_that_would_wrap_are_refused,
);
