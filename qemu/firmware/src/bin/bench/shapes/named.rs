//! Tensor operations at shapes that models use, beside their floors and targets.

use alloc::format;

use vtcm::tensor::ElementType::{BF16, F16, F32, U8};
use vtcm::tensor::Shape;

use super::job::Job;
use super::{NARROWER, kinds};
use crate::harness::Case;

const ELEMENTS: usize = 24_000;

fn report(case: Case, vtcm: &mut [u8], name: &str, job: &Job) {
    let name = format!("{}/{name}", case.0).to_lowercase();
    Case(&name).report("floor", job.floor as u32);
    Case(&name).report("target", job.target as u32);
    for (peer, cost) in ["vtcm", "vtcm-lent"].into_iter().zip(job.run(vtcm, 0, false)) {
        Case(&name).report(peer, cost.packets as u32);
    }
}

fn conversions(case: Case, vtcm: &mut [u8]) {
    let pairs = NARROWER.into_iter().flat_map(|from| NARROWER.map(|to| (from, to)));
    for (from, to) in pairs.filter(|(from, to)| from != to).chain([(F32, BF16), (BF16, F32)]) {
        let job = kinds::convert(to, from, Shape::vector(ELEMENTS));
        report(case, vtcm, &format!("{from:?}-{to:?}"), &job);
    }
}

fn strides(case: Case, vtcm: &mut [u8]) {
    for (element, stride) in [U8, F16, F32].into_iter().flat_map(|of| [2, 3, 4].map(|n| (of, n))) {
        for (verb, strides) in [("take", [1, stride]), ("place", [stride, 1])] {
            let job = kinds::stride(element, ELEMENTS, strides);
            report(case, vtcm, &format!("{verb}-{element:?}-{stride}"), &job);
        }
    }
}

fn transposes(case: Case, vtcm: &mut [u8]) {
    for element in [U8, F16, F32] {
        report(
            case,
            vtcm,
            &format!("256x192-{element:?}"),
            &kinds::transpose(element, 256, 192, 0),
        );
    }
    for (name, element, dims, order) in [
        ("nchw-3x224x224-u8", U8, [1, 3, 224, 224], [0, 2, 3, 1]),
        ("nhwc-224x224x3-u8", U8, [1, 224, 224, 3], [0, 3, 1, 2]),
        ("nchw-64x56x56-f16", F16, [1, 64, 56, 56], [0, 2, 3, 1]),
    ] {
        report(case, vtcm, name, &kinds::permute(element, dims, order));
    }
}

fn tiles(case: Case, vtcm: &mut [u8]) {
    for (rows, len) in [(64, 128), (32, 32), (200, 48)] {
        report(case, vtcm, &format!("{rows}x{len}"), &kinds::tile(rows, len, [len, 1000]));
    }
}

fn croutons(case: Case, vtcm: &mut [u8]) {
    for (side, c, times, setup) in [(112, 32, 6, 0), (224, 3, 8, 0), (14, 96, 8, 500)] {
        for (verb, unpacks) in [("pack", false), ("unpack", true)] {
            let job = kinds::croutons(U8, [1, side, side, c], 0, unpacks);
            let job = Job { target: times * job.floor + setup, ..job };
            report(case, vtcm, &format!("{verb}-{side}x{side}x{c}"), &job);
        }
    }
}

fn matrices(case: Case, vtcm: &mut [u8]) {
    for (element, (form, transposes)) in
        [F16, F32].into_iter().flat_map(|of| [(of, ("plain", false)), (of, ("transposed", true))])
    {
        for (verb, unpacks) in [("pack", false), ("unpack", true)] {
            let job = kinds::matrix(element, Shape::matrix(256, 512), transposes, unpacks);
            report(case, vtcm, &format!("{verb}-{form}-{element:?}"), &job);
        }
    }
}

cases! {
    "tensor-convert" => conversions,
    "tensor-stride" => strides,
    "tensor-transpose" => transposes,
    "tensor-tile" => tiles,
    "tensor-croutons" => croutons,
    "tensor-matrix" => matrices,
}
