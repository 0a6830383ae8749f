//! Plans ResNet-50's activations, then runs them through one arena of simulated VTCM.
//!
//! `cargo run --example planned`

use std::error::Error;

use vtcm::plan::{Plan, Planner, Status, Tensor};
use vtcm::sim::Device;
use vtcm_trace::Trace;

fn main() -> Result<(), Box<dyn Error>> {
    let trace = Trace::parse("resnet50.csv", include_bytes!("../traces/resnet50.csv"))?;
    let tensors: Vec<Tensor> = (trace.rows().iter())
        .map(|row| Tensor::new(row.lower as usize..row.upper as usize, row.size as usize))
        .collect();
    let device = Device::v68();
    let pool = device.pool();

    // Firmware would take these offsets from `vtcm plan --rust`, and start at the check.
    let mut offsets = vec![0; tensors.len()];
    let mut scratch = vec![0; Planner::scratch_len(tensors.len())];
    let planner = Planner::new(&tensors).with_capacity(pool.stats().free);
    let outcome = planner.run(&mut offsets, &mut scratch)?;
    assert_eq!(outcome.status, Status::Fits);
    println!(
        "{} tensors in {} B; none can do with less than {} B",
        tensors.len(),
        outcome.peak,
        outcome.lower_bound
    );

    let plan = Plan::check(&tensors, &offsets, &mut scratch)?;
    let mut arena = pool.arena(plan)?;
    let steps = tensors.iter().map(|tensor| tensor.steps().end).max().unwrap_or(0);
    let mut verified = 0;
    for now in 0..steps {
        let alive: Vec<usize> =
            (0..tensors.len()).filter(|&index| tensors[index].steps().contains(&now)).collect();
        let mut step = arena.at(now);
        let mut views: Vec<_> = alive.iter().zip(step.iter_mut(&alive)?).collect();

        // The "operator" writes each new tensor, while its inputs must stay as they were written.
        for (index, view) in &mut views {
            if tensors[**index].steps().start == now {
                view.fill(**index as u8)?;
            }
        }
        for (index, view) in
            views.iter().filter(|(index, _)| tensors[**index].steps().end == now + 1)
        {
            assert!(view.as_slice()?.iter().all(|&byte| byte == **index as u8));
            verified += view.len();
        }
    }
    println!("{steps} steps, one allocation, {verified} B intact at their last use");
    Ok(())
}

#[test]
fn it_runs() -> Result<(), Box<dyn Error>> {
    main()
}
