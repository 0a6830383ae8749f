//! Reloading a buffer whose contents were lost.

use vtcm::dma::{Target, Transfer};
use vtcm::tensor::ElementType::U8;
use vtcm::tensor::{Croutons, Shape, Tensor, TensorMut, Weights, read_into};
use vtcm::{Error, Layout, Result, Span, View};

use crate::dma::{bench, contents, is_all, noise};

const CHUNK: usize = 2048;

type Write = fn(&mut Span, &[u8]) -> Result<()>;

/// Each writes a chunk to the leading bytes of a span.
const WRITES: [Write; 7] = [
    |span, chunk| span.copy_from_slice(chunk),
    |span, chunk| span.copy_from(&View::from(chunk), CHUNK),
    |span, chunk| Weights::new(chunk)?.load(span, 0, CHUNK),
    |span, mut chunk| read_into(span, &mut chunk, CHUNK).map_err(|_| unreachable!()),
    |span, chunk| TensorMut::new(span, U8, Shape::vector(CHUNK))?.copy_from(&chunk.into()),
    |span, chunk| {
        let rows = Shape::matrix(2, CHUNK / 2);
        TensorMut::new(span, U8, rows)?.gather(&Tensor::from_slice(chunk, rows)?, &[0, 1])
    },
    // One whole crouton has the order of its pixels.
    |span, chunk| Croutons::new(U8, [1, 8, 8, 32])?.pack(span, &View::from(chunk)),
];

fn any_write_reloads_chunk_by_chunk(scratchpad: &mut [u8]) {
    let (bytes, mut slots) = (noise(3 * CHUNK), [vtcm::Slot::EMPTY; 2]);
    let pool = vtcm::Pool::new(scratchpad, &mut slots).unwrap();
    let mut buffer = pool.alloc(Layout::segmented(62, 100).unwrap()).unwrap();
    for write in WRITES {
        buffer.fill(0).unwrap();
        buffer.discard();
        for (start, chunk) in (0..).step_by(CHUNK).zip(bytes.chunks(CHUNK)) {
            assert!(matches!(buffer.rewrite(start + 1..), Err(Error::Lost { .. })));
            let mut rest = buffer.rewrite(start..).unwrap();
            assert!(matches!(rest.read_at(0, &mut [0]), Err(Error::Lost { .. })));
            write(&mut rest, chunk).unwrap();
            drop(rest);
            let beyond = buffer.view(..=start + CHUNK);
            assert!(matches!(beyond, Err(Error::Lost { valid, .. }) if valid == start + CHUNK));
        }
        assert!(contents(&buffer.view(..bytes.len()).unwrap()) == bytes);
    }
    // Rewriting bytes that are valid takes nothing away.
    buffer.rewrite(5..10).unwrap().fill(1).unwrap();
    buffer.rewrite(bytes.len()..).unwrap().fill(1).unwrap();
    assert_eq!(contents(&buffer)[6199], 1);
}

fn dma_reloads_chunk_by_chunk_and_a_loan_can_be_revived(scratchpad: &mut [u8]) {
    bench(scratchpad, 4, |pool, dma| {
        let mut buffer = pool.alloc(Layout::flat(400)?)?;
        let chunk = Transfer::new(U8, Shape::vector(100), Shape::vector(100))?;
        buffer.discard();
        dma.scope(|queue| {
            let mut buffer = queue.lend(&mut buffer);
            queue.copy(&mut buffer, &[1; 100], 100)?;
            queue.copy(Target::from(&mut buffer).at(100), &[1; 100], 100)?;
            queue.repeat(&chunk, Target::from(&mut buffer).at(200), &[1_u8; 100])?;
            assert!(is_all(&buffer.wait()?.view(..300)?, 1));
            assert!(matches!(buffer.wait()?.as_mut_slice(), Err(Error::Lost { valid: 300, .. })));
            buffer.revive()?;
            buffer.wait()?.as_mut_slice().map(|bytes| bytes[300..].fill(1))
        })?;
        assert!(is_all(&buffer, 1));
        Ok(())
    });
}

tests!(any_write_reloads_chunk_by_chunk, dma_reloads_chunk_by_chunk_and_a_loan_can_be_revived);
