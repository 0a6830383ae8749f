//! Files of format 1, which every later release must still open. Never regenerate `format-1/`.

use vtcm::plan::Plan;

use crate::{AWKWARD, Folder};

mod generated {
    include!("../format-1/plan.rs");
}

const PLAN_CSV: &str = include_str!("../format-1/plan.csv");

#[test]
fn the_trace_and_its_plan_have_the_same_rows() {
    let parse = |text: &str| vtcm_trace::Trace::parse("t.csv", text.as_bytes()).unwrap();
    let (trace, plan) = (parse(AWKWARD), parse(PLAN_CSV));
    for (index, (row, planned)) in trace.rows().iter().zip(plan.rows()).enumerate() {
        let tensor = generated::TENSORS[index];
        assert_eq!([&*row.id, &*planned.id], [generated::NAMES[index]; 2]);
        assert_eq!(row.lower as usize..row.upper as usize, tensor.steps());
        assert_eq!([row.size, planned.size], [tensor.size() as u64; 2]);
        assert_eq!(planned.offset, Some(generated::OFFSETS[index] as u64));
    }
    assert_eq!([trace.rows().len(), plan.rows().len()], [generated::COUNT; 2]);
}

#[test]
fn the_constants_pass_the_checker() {
    let mut scratch = [0; Plan::scratch_len(generated::COUNT)];
    let plan = Plan::check(&generated::TENSORS, &generated::OFFSETS, &mut scratch).unwrap();
    assert_eq!((plan.peak(), plan.align()), (generated::PEAK, generated::ALIGN));
    assert_eq!(generated::NAMES[generated::index::CONV_0_OUT_2], "conv 0 out");
}

/// So the constants that compile above are the ones that the command writes today.
#[test]
fn the_plan_still_gives_the_same_files() {
    let folder = Folder::with(PLAN_CSV);
    folder.run("plan t.csv -o plan.csv --rust plan.rs --header plan.h --prefix kws").exits(0);
    assert_eq!(folder.read("plan.csv"), PLAN_CSV);
    assert_eq!(folder.read("plan.rs"), include_str!("../format-1/plan.rs"));
    assert!(folder.read("plan.h").starts_with(include_str!("../format-1/plan.h")));
}
