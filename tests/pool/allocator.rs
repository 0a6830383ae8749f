//! `Box` and `Vec` in a pool.

use allocator_api2::boxed::Box;
use allocator_api2::vec::Vec;
use vtcm::Layout;
use vtcm::lease::Contents;
use vtcm::sim::Device;

fn device() -> &'static Device {
    std::boxed::Box::leak(Device::with_vtcm(64 << 10).into())
}

#[test]
fn boxes_and_vectors_live_in_the_pool_and_give_it_back() {
    #[repr(align(2048))]
    struct Crouton([u8; 2048]);

    let device = device();
    let pool = device.pool();
    let (crouton, nothing) = (Box::new_in(Crouton([3; 2048]), &pool), Box::new_in((), &pool));
    let mut numbers = Vec::new_in(&pool);
    (0..3000_u32).for_each(|number| numbers.push(number));
    numbers.shrink_to_fit();
    let addresses = [crouton.0.as_ptr().addr(), numbers.as_ptr().addr()];
    assert!(
        addresses.iter().all(|address| pool.addresses().contains(address))
            && addresses[0] % 2048 == 0
    );
    assert!(numbers.iter().copied().eq(0..3000) && crouton.0 == [3; 2048]);
    assert_eq!(pool.stats().used, 2048 + 12_032);
    assert!(numbers.try_reserve(20_000).is_err());
    drop((crouton, nothing, numbers));
    pool.alloc(Layout::flat(64 << 10).unwrap()).unwrap();
    assert!(device.take_reports().is_empty());
}

#[test]
fn a_lease_does_not_yield_while_a_box_lives() {
    let lease = device().lease();
    let number = Box::new_in(7, lease.pool());
    assert!(lease.release((), Contents::Lost).is_err());
    drop(number);
    lease.release((), Contents::Lost).unwrap();
    assert!(Box::try_new_in(7, lease.pool()).is_err());
}
