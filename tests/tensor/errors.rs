//! What tensor transfers say when they refuse, and weights from real files.

use std::fs::{self, File};
use std::path::Path;

use memmap2::Mmap;
use vtcm::sim::Device;
use vtcm::tensor::{
    Batch, Croutons, ElementType, MatrixTiles, Shape, Tensor, TensorMut, Weights, read_into,
};
use vtcm::{Error, Layout, Scope, View};

fn mapped(name: &str, contents: &[u8]) -> Mmap {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, contents).unwrap();
    // SAFETY: only this test writes the file, and it has finished.
    unsafe { Mmap::map(&File::open(path).unwrap()) }.unwrap()
}

#[test]
fn weights_load_from_a_mapped_file() {
    let device = Device::v66();
    let pool = device.pool();
    let contents: Vec<u8> = (0..10_000).map(|i| (i % 251) as u8).collect();
    let weights = Weights::new(mapped("weights.bin", &contents)).unwrap();
    let mut layer = pool.alloc(Layout::segmented(50, 100).unwrap()).unwrap();
    weights.load(&mut layer, 5000, 5000).unwrap();
    assert!(matches!(weights.load(&mut layer, 5001, 5000), Err(Error::PastWeights { .. })));
    assert!(layer.pieces().unwrap().flatten().eq(&contents[5000..]));

    assert!(matches!(Weights::new(mapped("empty.bin", &[])), Err(Error::EmptyWeights { .. })));
}

#[test]
fn errors_carry_the_numbers_that_explain_them() {
    let device = Device::v66();
    let pool = device.pool();
    let tensor = |shape| Tensor::from_slice(&[0f32; 12], shape);
    let table = tensor(Shape::matrix(4, 3)).unwrap();
    let mut storage = [0i16; 6];
    let mut rows = TensorMut::from_slice(&mut storage, Shape::matrix(2, 3)).unwrap();
    let (layout, mut entries) = (Layout::segmented(2, 96).unwrap(), [0; 2]);
    let mut buffer = pool.alloc(layout).unwrap();
    let crouton = Croutons::new(ElementType::U8, [1, 1, 1, 1]).unwrap();
    let mut errors = vec![
        tensor(Shape::matrix(4, 3).with_offset(1)).unwrap_err(),
        TensorMut::from_slice(&mut [0f32; 12], Shape::matrix(4, 3).with_pitch(2)).unwrap_err(),
        tensor(Shape::matrix(4, 3).with_pitch(usize::MAX)).unwrap_err(),
        rows.copy_from(&table).unwrap_err(),
        rows.gather(&tensor(Shape::matrix(3, 4)).unwrap(), &[0]).unwrap_err(),
        rows.gather(&table, &[0, 1, 2]).unwrap_err(),
        rows.gather(&table, &[3, 4]).unwrap_err(),
        Croutons::new(ElementType::F32, [1; 4]).unwrap_err(),
        Croutons::new(ElementType::U8, [1 << 30, 1, 2, u32::MAX as usize]).unwrap_err(),
        crouton.pack(&mut buffer, &View::from(&[1][..])).unwrap_err(),
        crouton.window_of([1, 4, 4, 1], [0, 4, 0, 0]).unwrap_err(),
        rows.permute_from(&table, [1, 1, 4, 3], [0, 1, 3, 3]).unwrap_err(),
        rows.permute_from(&table, [1, 1, 5, 3], [0, 1, 3, 2]).unwrap_err(),
        rows.permute_from(
            &tensor(Shape::matrix(2, 2).with_pitch(3)).unwrap(),
            [1, 1, 2, 2],
            [0, 1, 3, 2],
        )
        .unwrap_err(),
        MatrixTiles::activations(3, 4).unwrap().pack(&mut buffer, &table).unwrap_err(),
        Weights::new([]).unwrap_err(),
        Weights::new([0; 100]).unwrap().load(&mut buffer, 90, 20).unwrap_err(),
        Batch::new(&pool, Scope::Vtcm, layout, 24, &mut entries).unwrap_err(),
        Batch::new(&pool, Scope::Vtcm, layout, 64, &mut entries).unwrap_err(),
    ];
    let mut batch = Batch::new(&pool, Scope::Vtcm, layout, 32, &mut entries).unwrap();
    errors.push(batch.resize(&[1, 2, 3]).unwrap_err());
    errors.push(batch.resize(&[usize::MAX, 1]).unwrap_err());
    errors.push(batch.sample(0).unwrap_err());

    let mut texts: Vec<_> = errors.iter().map(Error::to_string).collect();
    for len in [100, 200] {
        texts.push(read_into(&mut buffer, &mut &[0; 40][..], len).unwrap_err().to_string());
    }
    insta::assert_snapshot!(texts.join("\n"));
}
