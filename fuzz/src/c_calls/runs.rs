//! Pipelines and schedules, whose callbacks touch every byte that they are given.

use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::null_mut;
use std::{mem, slice};

use vtcm_capi::{objects::*, pipeline::*, plan::*, status::*};

use super::{Machine, ok};

/// Reads tile 0 and fills tile 1, which are bytes on two axes.
unsafe extern "C" fn kernel(_: *mut c_void, step: *const vtcm_step) -> vtcm_status {
    let [input, output, ..] = unsafe { &(*step).tiles };
    let rows = |tile: &vtcm_tile| {
        let vtcm_tile { data, extent: [rows, len, ..], pitch: [pitch, ..], .. } = *tile;
        (0..rows).map(move |row| (unsafe { data.cast::<u8>().add(row * pitch) }, len))
    };
    unsafe {
        rows(input)
            .for_each(|(row, len)| _ = black_box(slice::from_raw_parts(row, len).iter().max()));
        rows(output).for_each(|(row, len)| row.write_bytes(0x3C, len));
    }
    VTCM_OK
}

unsafe extern "C" fn operator(
    context: *mut c_void,
    step: usize,
    _: *const vtcm_span,
) -> vtcm_status {
    unsafe {
        let ((pool, plan), mut span) =
            (*context.cast::<(*mut vtcm_pool, *const vtcm_plan)>(), mem::zeroed::<vtcm_span>());
        for tensor in 0..3 {
            if vtcm_plan_tensor(pool, plan, step, tensor, &mut span) == VTCM_OK {
                span.data.write_bytes(0x5A, span.size);
            }
        }
    }
    VTCM_OK
}

impl Machine<'_> {
    /// Mostly `right`, and else any size.
    fn mostly(&mut self, right: usize) -> usize {
        if self.byte() < 244 { right } else { self.size() }
    }

    fn operand(&mut self, span: vtcm_span, extents: [usize; 2], flags: u32) -> vtcm_operand {
        let mut operand = vtcm_operand { span, flags, ..unsafe { mem::zeroed() } };
        for (index, axis) in operand.axes.iter_mut().take(2).enumerate() {
            let halo = usize::from(flags == VTCM_PADDED);
            let right = [extents[index], index + 1, 0, halo, halo, 0];
            [axis.extent, axis.along, axis.step, axis.before, axis.after, axis.stride] =
                right.map(|it| self.mostly(it));
        }
        operand
    }

    pub unsafe fn pipeline(&mut self, dst: vtcm_span, src: vtcm_span) -> vtcm_status {
        let extents = [(); 2].map(|()| usize::from(self.byte() % 12));
        let padding = u32::from(self.byte() % 2) * VTCM_PADDED;
        let (writing, nowhere) =
            ([VTCM_OUTPUT, VTCM_UPDATE][usize::from(self.byte() % 2)], unsafe { mem::zeroed() });
        let mut operands = [(src, padding), (dst, writing), (nowhere, VTCM_SCRATCH)]
            .map(|(span, flags)| self.operand(span, extents, flags));
        let [indices, visible] = [(); 2].map(|()| [(); 24].map(|()| u32::from(self.byte() % 8)));
        let features = self.byte();
        if features & 3 == 0 {
            operands[0].axes[0].indices = indices.as_ptr();
        }
        operands[0].axes[0].align = self.mostly(usize::from(features & 4) * 8);
        unsafe {
            let mut layer = vtcm_pipeline {
                operands: operands.as_ptr(),
                operand_count: 2 + usize::from(features >> 3 & 1),
                ..mem::zeroed()
            };
            for (it, extent) in layer.loops.iter_mut().zip(extents) {
                (it.extent, it.tile, it.multiple) =
                    (extent, usize::from(self.byte() % 4), self.mostly(0));
            }
            if features >> 4 & 3 == 0 {
                (layer.visible, layer.visible_along) = (visible.as_ptr(), self.mostly(1));
            }
            (layer.depth, layer.done) = (self.mostly(0) as u32, self.mostly(0));
            (layer.share, layer.shares) = (self.mostly(0) as u16, self.mostly(0) as u16);
            let mut prepared = Box::<vtcm_prepared>::new_zeroed().assume_init();
            let status = if features >> 6 == 3 {
                // It is prepared with the two spans exchanged.
                let mut others = operands;
                (others[0].span, others[1].span) = (dst, src);
                let mut ahead = vtcm_pipeline { operands: others.as_ptr(), ..layer };
                vtcm_pipeline_prepare(self.pool, &mut ahead, &mut *prepared);
                layer.loops = ahead.loops;
                vtcm_pipeline_repeat(self.dma, &mut *prepared, &mut layer, Some(kernel), null_mut())
            } else {
                vtcm_pipeline_run(self.dma, &mut layer, Some(kernel), null_mut())
            };
            // A layer with no step needs no span.
            if extents.contains(&0) { status } else { self.accept(status, dst) }
        }
    }

    fn place(&mut self, right: [usize; 3]) -> vtcm_place {
        let ([lower, upper, offset], size) = (right.map(|it| self.mostly(it)), self.mostly(8));
        let [align, replaces] = [self.mostly(1), self.mostly(0)];
        vtcm_place { lower, upper, size, offset, align, pad: 0, replaces, reserved: [0] }
    }

    /// Tensor 0 is filled, and tensor 1 is made of it and spilled a step later.
    pub unsafe fn plan(&mut self, vtcm: vtcm_span, ddr: vtcm_buffer) -> vtcm_status {
        let [stays, homes] = [(); 2].map(|()| [self.place([0, 2, 0]), self.place([1, 2, 8])]);
        let uses = [(0, VTCM_USE_FILL, 0), (1, VTCM_USE_READ, 0), (1, VTCM_USE_SPILL, 1)].map(
            |(step, action, it)| {
                let [step, action, tensor, stay] =
                    [step, action as usize, it, it].map(|it| self.mostly(it));
                vtcm_use { step, action: action as u32, tensor, stay, reserved: [0] }
            },
        );
        let (stays, homes, uses) = (stays.as_ptr(), homes.as_ptr(), uses.as_ptr());
        let tables = vtcm_tables {
            stays,
            stay_count: 2,
            homes,
            home_count: 2,
            uses,
            use_count: 3,
            reserved: [0; 2],
        };
        let mut storage = [0_usize; VTCM_PLAN_WORDS + 4 * VTCM_PLACE_WORDS + 3 * VTCM_USE_WORDS];
        let (start, len, mut plan) =
            (storage.as_mut_ptr().cast(), size_of_val(&storage), null_mut());
        unsafe {
            let ddr = vtcm_span { buffer: ddr, ..mem::zeroed() };
            let mut status = vtcm_plan_init(self.pool, &tables, &vtcm, &ddr, start, len, &mut plan);
            if status == VTCM_OK {
                let mut context = (self.pool, plan.cast_const());
                status =
                    vtcm_plan_run(self.dma, plan, 0, Some(operator), (&raw mut context).cast());
                if status != VTCM_ERROR_OVERLAP {
                    ok(status);
                }
            }
            if status == VTCM_OK && self.live.contains_key(&ddr.buffer) {
                self.live.insert(ddr.buffer, self.read(ddr.buffer));
            }
            let is_used = self.live.contains_key(&vtcm.buffer)
                && vtcm.offset <= self.live[&vtcm.buffer].len();
            if is_used { self.accept(status, vtcm) } else { status }
        }
    }
}
