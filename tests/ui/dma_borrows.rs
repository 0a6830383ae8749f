use vtcm::Buffer;
use vtcm::dma::Dma;

fn read_a_destination(dma: &mut Dma<'_>, tile: &mut [u8; 8]) {
    _ = dma.scope(|queue| {
        queue.copy(&mut *tile, &[1; 8], 8)?;
        Ok(tile[0])
    });
}

fn write_a_source(dma: &mut Dma<'_>, from: &mut [u8; 8], to: &mut [u8; 8]) {
    _ = dma.scope(|queue| {
        queue.copy(to, &*from, 8)?;
        from[0] = 1;
        Ok(())
    });
}

fn forget_a_loan_and_use_the_buffer(dma: &mut Dma<'_>, mut tile: Buffer<'_>) {
    _ = dma.scope(|queue| {
        let mut lent = queue.lend(&mut tile);
        queue.copy(&mut lent, &[1; 8], 8)?;
        std::mem::forget(lent);
        tile.fill(0)
    });
}

fn keep_a_slice_over_a_copy(dma: &mut Dma<'_>, tile: Buffer<'_>) {
    _ = dma.scope(|queue| {
        let mut lent = queue.lend(tile);
        let slice = lent.wait()?.as_slice()?;
        queue.copy(&mut lent, &[1; 8], 8)?;
        Ok(slice[0])
    });
}

fn copy_onto_itself(dma: &mut Dma<'_>, tile: Buffer<'_>) {
    _ = dma.scope(|queue| {
        let mut lent = queue.lend(tile);
        queue.copy(&mut lent, &lent, 8)
    });
}

fn main() {}
