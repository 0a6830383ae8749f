//! What the core errors say.

use vtcm::{Error, Layout, Pool, Scope, Slot};

#[repr(align(4096))]
struct Region([u8; 4096]);

#[test]
fn errors_carry_the_numbers_that_explain_them() {
    let flat = |len| Layout::flat(len).unwrap();
    let mut errors: Vec<Error> = vec![
        Layout::segmented(0, 8).unwrap_err(),
        Layout::segmented(3, isize::MAX as usize / 2).map(drop).unwrap_err(),
        flat(8).align_to(24).unwrap_err(),
        flat(300).within(256).unwrap_err(),
        "local".parse::<Scope>().unwrap_err(),
        Pool::new(&mut [0; 127], &mut [Slot::EMPTY; 4]).unwrap_err(),
    ];

    let (mut region, mut slots) = (Region([0; 4096]), [Slot::EMPTY; 6]);
    let pool = Pool::new(&mut region.0, &mut slots).unwrap();
    let [a, _b, c, _d] = [(); 4].map(|()| pool.alloc(flat(1024)).unwrap());
    drop((a, c));
    errors.push(pool.alloc(flat(4096)).unwrap_err());
    errors.push(pool.alloc(flat(2048)).unwrap_err());
    errors.push(pool.alloc_in(Scope::Ddr, flat(8)).unwrap_err());

    let mut rows = pool.alloc(Layout::segmented(2, 100).unwrap()).unwrap();
    errors.push(rows.write_at(150, &[0; 51]).unwrap_err());
    errors.push(rows.view(std::ops::Range { start: 9, end: 3 }).unwrap_err());
    errors.push(rows.as_slice().unwrap_err());
    errors.push(rows.pointer_table::<u8>(&mut []).unwrap_err());

    let mut held = Vec::new();
    errors.extend((0..8).find_map(|_| pool.alloc(flat(1)).map(|buffer| held.push(buffer)).err()));

    let text: Vec<_> =
        errors.iter().map(|error| (error as &dyn core::error::Error).to_string()).collect();
    insta::assert_snapshot!(text.join("\n"));
}
