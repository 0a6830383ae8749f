//! The two example layers against their references: in the simulator with preemption, on the
//! hardware driver, and at a small size on the other boards.

use alloc::{vec, vec::Vec};

use vtcm::dma::{Descriptor, Dma, Format};
use vtcm::lease::Yield;
use vtcm::{Pool, Slot};
use vtcm_layers::convolution::Convolution;
use vtcm_layers::matmul::Matmul;

use crate::dma::noise;

const IS_FULL_SIZE: bool = cfg!(any(target_feature = "hvxv68", not(target_os = "none")));
const BUDGETS: [usize; 2] = if IS_FULL_SIZE { [64 << 10, 256 << 10] } else { [2 << 10, 8 << 10] };

type Context<'a, 'p, 'r> = (&'a Pool<'p>, &'a mut Dma<'r>, &'a mut dyn Yield);

fn signed(len: usize) -> Vec<i8> {
    noise(len).into_iter().map(|byte| byte as i8).collect()
}

/// Runs `layer` in each budget.
fn everywhere(scratchpad: &mut [u8], mut layer: impl FnMut(Context<'_, '_, '_>)) {
    let (mut ring, mut slots) = ([Descriptor::EMPTY; 32], [Slot::EMPTY; 2]);
    for (budget, format) in BUDGETS.into_iter().zip([Format::Narrow, Format::Wide]) {
        let engine = crate::harness::late_engine(budget as u32 >> 16, format);
        layer((
            &Pool::new(&mut scratchpad[..budget], &mut slots).unwrap(),
            &mut Dma::new(engine, &mut ring).unwrap(),
            &mut (),
        ));
        #[cfg(not(target_os = "none"))]
        for (seed, contents) in
            [(0, vtcm::lease::Contents::Lost), (1, vtcm::lease::Contents::Saved)]
        {
            let device = vtcm::sim::Device::with_vtcm(budget).with_preemption(5).with_seed(seed);
            let (lease, mut dma) = (device.lease(), Dma::new(device.engine(), &mut ring).unwrap());
            layer((lease.pool(), &mut dma, &mut lease.set_aside((), contents)));
        }
    }
}

fn a_padded_convolution_is_exact(scratchpad: &mut [u8]) {
    let (size, channels) = if IS_FULL_SIZE { (56, 64) } else { (14, 8) };
    for stride in [1, 2] {
        let layer = Convolution {
            height: size,
            width: size,
            channels,
            filters: channels,
            stride,
            zero_point: -7,
        };
        let (image, weights) = (signed(size * size * channels), signed(9 * channels * channels));
        let mut expected = vec![0; image.len() / (stride * stride)];
        layer.reference([&image, &weights], &mut expected);
        assert!(
            expected.iter().filter(|value| (-127..127).contains(*value)).count()
                > expected.len() / 2
        );
        everywhere(scratchpad, |context| {
            let mut found = vec![0x55; expected.len()];
            layer.run(context, [&image, &weights], &mut found).unwrap();
            assert!(found == expected, "{layer:?}");
        });
    }
}

fn a_matrix_product_with_a_tiled_reduction_is_exact(scratchpad: &mut [u8]) {
    // They are primes, so no tile divides them.
    let layer = if IS_FULL_SIZE {
        Matmul { m: 101, n: 131, k: 2503 }
    } else {
        Matmul { m: 19, n: 23, k: 409 }
    };
    let (left, right) = (signed(layer.m * layer.k), signed(layer.n * layer.k));
    let mut expected = vec![0; layer.m * layer.n];
    layer.reference([&left, &right], &mut expected);
    everywhere(scratchpad, |context| {
        let mut found = vec![-1; expected.len()];
        let tiles = layer.run(context, [&left, &right], &mut found).unwrap();
        assert!(found == expected && tiles[2] < layer.k, "{tiles:?}");
    });
}

tests!(a_padded_convolution_is_exact, a_matrix_product_with_a_tiled_reduction_is_exact);
