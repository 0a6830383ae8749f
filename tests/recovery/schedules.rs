//! Random schedules, with tensors in place, early fills, streamed steps and homes that are reused.

use vtcm::dma::Descriptor;
use vtcm::executor::{Operands, Tiles};
use vtcm::lease::Contents;
use vtcm::plan::{Plan, PlanError, Planner, Schedule, Tensor, Use};
use vtcm::{Error, Result};
use vtcm_testkit::Rng;

use crate::Trial;

const LEN: usize = 128;
const INPUTS: usize = 2;

type Bytes = [u8; LEN];

/// Step `i` writes tensor `INPUTS + i`. The last is the output.
#[derive(Default)]
struct Model {
    reads: Vec<Vec<usize>>,
    /// For each step, the tensor that its output is in place of.
    replaced: Vec<Option<usize>>,
    stays: Vec<Tensor>,
    homes: Vec<Tensor>,
    uses: Vec<(usize, Use)>,
}

impl Model {
    fn random(rng: &mut Rng) -> Self {
        let (mut model, steps) = (Self::default(), 3 + rng.below(4));
        for step in 0..steps {
            let mut reads = vec![INPUTS + step - 1, rng.below(INPUTS + step) * step.min(1)];
            reads.dedup();
            model.reads.push(reads);
        }
        let is_streamed = Vec::from_iter((0..steps).map(|_| rng.below(4) == 0));
        (0..INPUTS + steps).for_each(|tensor| model.add_tensor(rng, tensor, &is_streamed));
        for step in (0..steps).filter(|&step| is_streamed[step]) {
            model.uses.push((step, Use::Tiles { stay: model.stays.len() }));
            model.stays.push(Tensor::new(step..step + 1, LEN));
        }
        model.uses.sort_by_key(|&(step, _)| step);
        model.replaced = (0..steps).map(|step| model.share_in_place(rng, step)).collect();
        model
    }

    /// Adds its uses from the last to the first, since a later fill makes its write a spill.
    fn add_tensor(&mut self, rng: &mut Rng, tensor: usize, is_streamed: &[bool]) {
        let (steps, born) = (self.reads.len(), tensor.checked_sub(INPUTS));
        let readers = (0..steps).filter(|&step| self.reads[step].contains(&tensor));
        let used = Vec::from_iter(born.into_iter().chain(readers));
        let (mut home_end, mut stay_end) = ((used[0] + 1 == steps).then_some(steps), None);
        for (index, &step) in used.iter().enumerate().rev() {
            let (stay, is_written) = (self.stays.len(), born == Some(step));
            let streams = stay_end.is_none() && is_streamed[step] && rng.below(2) == 0;
            let end = *stay_end.get_or_insert(step + 1);
            if !streams && index != 0 && rng.below(2) == 0 {
                self.uses.push((step, Use::Read { tensor, stay }));
                continue;
            }
            let usage = match (is_written, streams) {
                (true, true) => Use::StreamOut { tensor },
                (false, true) => Use::StreamIn { tensor },
                (true, false) if home_end.is_none() => Use::Write { tensor, stay },
                (true, false) => Use::Spill { tensor, stay },
                (false, false) => Use::Fill { tensor, stay },
            };
            self.uses.push((step, usage));
            if !matches!(usage, Use::Write { .. }) {
                home_end.get_or_insert(step + 1);
            }
            let is_early = !is_written && step != 0 && !used.contains(&(step - 1));
            self.stays
                .extend((!streams).then(|| Tensor::new(step - usize::from(is_early)..end, LEN)));
            stay_end = None;
        }
        let home = home_end.map(|end| Tensor::new(born.unwrap_or(0)..end, LEN));
        self.homes.push(home.unwrap_or(Tensor::new(0..1, 0)));
    }

    /// Most often puts the step's output in place of an input whose stay ends there.
    fn share_in_place(&mut self, rng: &mut Rng, step: usize) -> Option<usize> {
        let own = self.uses.iter().filter(|&&(at, _)| at == step);
        let mut resident = own.filter_map(|(_, usage)| usage.tensor().zip(usage.stay()));
        let (_, heir) = resident.clone().find(|&(tensor, _)| tensor == INPUTS + step)?;
        let ends = |stay: usize| stay != heir && self.stays[stay].steps().end == step + 1;
        let (tensor, donor) =
            resident.find(|&(_, stay)| ends(stay)).filter(|_| rng.below(4) != 0)?;
        self.stays[heir] = self.stays[heir].in_place_of(donor);
        Some(tensor)
    }

    fn expected(&self, inputs: &[Bytes; INPUTS]) -> Bytes {
        let mut tensors = inputs.to_vec();
        for (step, reads) in self.reads.iter().enumerate() {
            tensors.push(compute(step, reads.iter().map(|&tensor| tensors[tensor])));
        }
        tensors[tensors.len() - 1]
    }

    fn operate(
        &self,
        (trial, step): (&Trial, usize),
        operands: Operands<'_>,
        mut tiles: Option<Tiles<'_, '_>>,
    ) -> Result<()> {
        let (mut tensors, mut output) = (vec![[0; LEN]; self.homes.len()], None);
        for operand in operands {
            let is_output = operand.tensor == INPUTS + step;
            match (if is_output { self.replaced[step] } else { Some(operand.tensor) }, &mut tiles) {
                (None, _) => {}
                (Some(tensor), Some(Tiles { view, dma, .. })) if operand.is_streamed => {
                    dma.scope(|queue| queue.copy(&mut *view, &*operand.view, LEN))?;
                    view.copy_to_slice(&mut tensors[tensor])?;
                }
                (Some(tensor), _) => operand.view.copy_to_slice(&mut tensors[tensor])?,
            }
            output = if is_output { Some(operand) } else { output };
        }
        let result = compute(step, self.reads[step].iter().map(|&tensor| tensors[tensor]));
        let mut output = output.unwrap();
        output.view.copy_from_slice(&result[..LEN / 2])?;
        trial.in_kernel()?;
        match tiles.filter(|_| output.is_streamed) {
            Some(Tiles { mut view, dma, .. }) => {
                view.copy_from_slice(&result)?;
                dma.scope(|queue| queue.copy(output.view, &*view, LEN).map(drop))
            }
            None => output.view.copy_from_slice(&result),
        }
    }
}

/// Doing it again on its own result gives another.
fn compute(step: usize, inputs: impl Iterator<Item = Bytes>) -> Bytes {
    inputs.fold([step as u8; LEN], |sums, input| {
        std::array::from_fn(|at| sums[at].wrapping_mul(3).wrapping_add(input[at].wrapping_mul(5)))
    })
}

fn offsets(tensors: &[Tensor]) -> Result<Vec<usize>> {
    let mut offsets = vec![0; tensors.len()];
    Planner::new(tensors).run(&mut offsets, &mut vec![0; Planner::scratch_len(tensors.len())])?;
    Ok(offsets)
}

/// Runs `model` twice, writing its inputs only at first and when told to. With `loses_more`, a
/// lossy yield also follows each error. Counts the refusals of each kind in `refusals`.
fn run_twice(
    trial: &Trial,
    model: &Model,
    loses_more: bool,
    refusals: &mut [u32; 3],
) -> Result<()> {
    let (scratch, mut inputs) = (&mut [0; 200], [[0; LEN]; INPUTS]);
    Rng::new(7).fill(inputs.as_flattened_mut());
    let (stay_offsets, home_offsets) = (offsets(&model.stays)?, offsets(&model.homes)?);
    let stays = Plan::check(&model.stays, &stay_offsets, scratch)?;
    let homes = Plan::check(&model.homes, &home_offsets, scratch)?;
    let schedule = Schedule::check(stays, homes, &model.uses, scratch)?;
    let (lease, mut ring) = (trial.device.lease(), [Descriptor::EMPTY; 2]);
    let (mut dma, mut ddr) = (trial.dma(&mut ring)?, vec![0; homes.peak()]);
    let mut executor = lease.pool().executor(schedule, ddr.as_mut_slice().into())?;

    for (tensor, input) in inputs.iter().enumerate() {
        executor.home(tensor)?.copy_from_slice(input)?;
    }
    for _ in 0..2 {
        let mut computed = None;
        while let Some(step) = executor.next_step() {
            let result = lease.yield_if_wanted(&mut executor, Contents::Lost).and_then(|_| {
                executor.step(&mut dma, |operands, tiles| {
                    assert_ne!(computed, Some(step), "an operator that had succeeded ran again");
                    model.operate((trial, step), operands, tiles).map(|()| computed = Some(step))
                })
            });
            let refusal = match result {
                Ok(()) => continue,
                Err(Error::Lost { .. }) => 0,
                Err(Error::Plan(PlanError::Spoiled { .. })) => 1,
                Err(Error::Plan(PlanError::Overwritten { tensor, .. })) => {
                    executor.home(tensor)?.copy_from_slice(&inputs[tensor])?;
                    2
                }
                Err(error) => {
                    trial.expect(error);
                    if loses_more {
                        trial.device.request_release();
                    }
                    continue;
                }
            };
            refusals[refusal] += 1;
            executor.restart();
            computed = None;
        }
        assert_eq!(executor.home(model.homes.len() - 1)?.as_slice()?, model.expected(&inputs));
        executor.restart();
    }
    Ok(())
}

#[test]
fn a_schedule_gives_the_right_output_or_says_what_to_do() {
    let refusals = std::cell::RefCell::new([0; 3]);
    for seed in 0..60 {
        let model = Model::random(&mut Rng::new(seed));
        let run =
            |trial: &Trial| run_twice(trial, &model, seed % 2 == 1, &mut refusals.borrow_mut());
        assert!(Trial::at_every_point(seed, run) > 10);
    }
    assert!(refusals.take().iter().all(|&count| count > 20));
}

#[test]
fn any_number_of_overwritten_inputs_must_all_be_written_again() -> Result<()> {
    // Step 0 reads every input, and step 1 writes its output over them all.
    const COUNT: usize = 300;
    let (small, large) = (Tensor::new(0..1, LEN), Tensor::new(1..2, COUNT * LEN));
    let tensors = [vec![small; COUNT], vec![large]].concat();
    let offsets = Vec::from_iter((0..=COUNT).map(|index| index % COUNT * LEN));
    let mut uses = Vec::from_iter((0..COUNT).map(|it| (0, Use::Fill { tensor: it, stay: it })));
    uses.push((1, Use::Spill { tensor: COUNT, stay: COUNT }));
    let scratch = &mut vec![0; Schedule::scratch_len(COUNT + 1, COUNT + 1)];
    let plan = Plan::check(&tensors, &offsets, scratch)?;

    let (device, mut ring) = (vtcm::sim::Device::v66(), [Descriptor::EMPTY; 8]);
    let (pool, mut ddr) = (device.pool(), vec![0; COUNT * LEN]);
    let mut dma = vtcm::dma::Dma::new(device.engine(), &mut ring)?;
    let mut executor =
        pool.executor(Schedule::check(plan, plan, &uses, scratch)?, (&mut ddr[..]).into())?;
    for left_out in [0, 200, COUNT - 1] {
        while executor.next_step().is_some() {
            executor.step(&mut dma, |all, _| {
                all.filter(|it| it.tensor == COUNT).try_for_each(|mut output| output.view.fill(1))
            })?;
        }
        executor.restart();
        for tensor in (0..COUNT).rev().filter(|&tensor| tensor != left_out) {
            executor.home(tensor)?.fill(2)?;
        }
        let refused = executor.step(&mut dma, |_, _| Ok::<_, Error>(()));
        let Err(Error::Plan(PlanError::Overwritten { tensor, step: 1, .. })) = refused else {
            panic!("{refused:?}")
        };
        assert_eq!(tensor, left_out);
        // Another input, written twice, does not stand in for it.
        executor.home(COUNT - 2)?.fill(2)?;
        assert_eq!(executor.step(&mut dma, |_, _| Ok(())), refused);
        executor.home(left_out)?.fill(2)?;
    }
    Ok(())
}
