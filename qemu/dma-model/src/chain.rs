//! The descriptors that the engine has been given and has not finished.

use crate::transfer::Transfer;
use crate::{Device, Memory, Refusal, Rule, transfer};

/// The most descriptors that are worked on at once.
pub(crate) const WIDEST_WINDOW: usize = 8;

/// A window of fetched descriptors, and the rest, which are still only in memory.
///
/// A finished descriptor is never read again, because its driver may reuse it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chain {
    /// Oldest first, with no gaps.
    window: [Option<Transfer>; WIDEST_WINDOW],
    /// The first descriptor after the window, or 0.
    unfetched: u32,
    /// The last descriptor that was appended, finished or not.
    pub tail: u32,
}

impl Chain {
    /// The address of the oldest unfinished descriptor.
    pub fn head(&self) -> Option<u32> {
        let unfetched = (self.unfetched != 0).then_some(self.unfetched);
        self.window[0].as_ref().map(|transfer| transfer.address).or(unfetched)
    }

    pub fn window(&self) -> impl Iterator<Item = &Transfer> {
        self.window.iter().map_while(Option::as_ref)
    }

    /// Takes the descriptors from `first` on, and returns how many of them are ordered.
    ///
    /// They are checked here as well as when fetched, so that a refusal does not depend on the seed.
    pub fn append(
        &mut self,
        memory: &impl Memory,
        first: u32,
        device: &Device,
    ) -> Result<u32, Refusal> {
        let (mut address, mut ordered) = (first, 0);
        // Brent's cycle detection.
        let (mut landmark, mut steps) = (first, 0_u32);
        loop {
            let transfer = Transfer::fetch(memory, address, device)?;
            ordered += u32::from(transfer.is_ordered());
            if transfer.next == 0 {
                break;
            }
            if transfer.next == landmark {
                return Err(transfer::snapshot(memory, address)?.refuse(Rule::Loop));
            }
            (address, steps) = (transfer.next, steps + 1);
            if steps.is_power_of_two() {
                landmark = address;
            }
        }
        self.tail = address;
        if self.unfetched == 0 {
            self.unfetched = first;
        }
        Ok(ordered)
    }

    /// Fills the window to `width` descriptors, if there are so many.
    pub fn fetch(
        &mut self,
        memory: &impl Memory,
        width: usize,
        device: &Device,
    ) -> Result<(), Refusal> {
        for place in &mut self.window[..width] {
            if place.is_none() && self.unfetched != 0 {
                self.unfetched =
                    place.insert(Transfer::fetch(memory, self.unfetched, device)?).next;
            }
        }
        Ok(())
    }

    /// The places in the window that may be worked on. An ordered descriptor waits for all earlier
    /// ones, and holds back no later one.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        let is_ready = |(place, transfer): (usize, &Transfer)| {
            (place == 0 || !transfer.is_ordered()).then_some(place)
        };
        self.window().enumerate().filter_map(is_ready)
    }

    pub fn at(&mut self, place: usize) -> &mut Transfer {
        self.window[place].as_mut().expect("the place is from `ready`")
    }

    pub fn remove(&mut self, place: usize) {
        let len = self.window().count();
        self.window.copy_within(place + 1..len, place);
        self.window[len - 1] = None;
    }
}
