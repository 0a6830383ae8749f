//! What the simulator and a lease know of buffers that grow, slide, split, join and move.

use vtcm::dma::{Descriptor, Dma};
use vtcm::lease::{Contents, Holdings, Roll};
use vtcm::sim::{Device, Mistake};
use vtcm::{Buffer, Error, Layout, Result, Scope};

fn reports(device: &Device) -> Vec<String> {
    let text = |report: vtcm::sim::Report| report.to_string().split(';').next().unwrap().to_owned();
    device.take_reports().into_iter().map(text).collect()
}

#[test]
fn new_bytes_are_unwritten_and_offsets_follow_the_window() -> Result<()> {
    let device = Device::v66();
    let pool = device.pool();
    let mut window = pool.alloc(Layout::segmented(3, 256)?)?;
    device.set_name(&window, "window");
    window.fill(1)?;
    window.grow(1)?;
    window.release_front(1)?;
    window.read_at(0, &mut [0; 512])?;
    assert_eq!(reports(&device), [""; 0]);
    window.copy_to_slice(&mut [0; 768])?;
    assert!(
        matches!(&reports(&device)[..], [text] if text.ends_with("at offset 512 of buffer window (768 B of VTCM)"))
    );
    window.move_to(Scope::Ddr)
}

#[test]
fn a_write_to_a_released_segment_is_a_stray() -> Result<()> {
    let device = Device::v66();
    let (pool, mut table) = (device.pool(), [std::ptr::null_mut::<u8>(); 2]);
    let mut window = pool.alloc(Layout::segmented(2, 256)?)?;
    let table = window.pointer_table(&mut table)?;
    window.release_front(1)?;
    for (segment, mistakes) in [(1, &[][..]), (0, &[Mistake::StrayWrite])] {
        // SAFETY: the device's VTCM is mapped, and nothing has borrowed it.
        unsafe { table[segment].write_bytes(7, 16) };
        assert_eq!(
            Vec::from_iter(device.take_reports().iter().map(|report| report.mistake())),
            mistakes
        );
    }
    Ok(())
}

#[test]
fn releasing_what_a_raw_transfer_has_is_a_missing_wait() -> Result<()> {
    let (device, mut ring) = (Device::v66(), [Descriptor::EMPTY; 4]);
    let (pool, dma) = (device.pool(), Dma::new(device.engine(), &mut ring)?);
    let mut window = pool.alloc(Layout::segmented(2, 256)?)?;
    // SAFETY: the simulator's VTCM outlives the transfer, which is one descriptor.
    unsafe { dma.raw() }.copy(&mut window, &[1; 256], 256)?;
    window.release_front(1)?;
    assert_eq!(device.take_reports()[0].mistake(), Mistake::MissingWait);
    Ok(())
}

#[test]
fn each_part_of_a_split_must_be_listed_and_none_changes_while_yielded() -> Result<()> {
    let device = Device::v66();
    let lease = device.lease();
    let mut front = lease.pool().alloc(Layout::segmented(3, 256)?)?;
    front.fill(5)?;
    let mut back = front.split_off(2)?;
    assert!(lease.check(&mut front).is_err());
    lease.release([&mut front, &mut back], Contents::Saved)?;
    let tried = [
        front.grow(1),
        front.release_front(1),
        front.split_off(1).map(drop),
        back.resize(9),
        back.move_to(Scope::Ddr),
    ];
    assert!(tried.iter().all(|result| matches!(result, Err(Error::Yielded { .. }))));
    let mut back = front.join(back).unwrap_err().into_buffer();
    lease.regain([&mut back, &mut front])?;
    front.join(back)?;
    assert_eq!(front.as_slice()?, [5; 768]);
    lease.check(&mut front)
}

#[test]
fn a_list_cannot_split_off_a_buffer_that_the_lease_has_not_counted() -> Result<()> {
    struct Splitting<'p>(Buffer<'p>, Vec<Result<()>>);

    impl Holdings for Splitting<'_> {
        fn list(&mut self, roll: &mut Roll<'_>) {
            self.1.push(self.0.split_off(self.0.segment_count() - 1).map(drop));
            self.0.list(roll);
        }
    }

    let device = Device::v66();
    let lease = device.lease();
    let mut holdings = Splitting(lease.pool().alloc(Layout::segmented(8, 256)?)?, Vec::new());
    lease.release(&mut holdings, Contents::Lost)?;
    assert!(matches!(holdings.1[..], [Ok(()), Err(Error::Yielded { .. })]));
    Ok(())
}
