//! The passes of a transpose, between rows and a stage.
//!
//! An unaligned access and a shuffle both take the permute unit, so no pass can have fewer packets than
//! it has of those. These have no more: every access to the stage shares a packet with a shuffle.

use core::arch::asm;

use crate::arch::hvx::VECTOR;

/// The rows that the first of two passes interleaves.
pub(super) const WAYS: usize = 8;

/// Moves a vector of each of some rows, given as `(rows, pitch, count, stage, unit)`. It shuffles in
/// units of `unit` bytes.
///
/// # Safety
/// `count` is not zero. Those vectors are accessible, and aligned if the pass's name says so. The stage
/// is aligned, and has a vector for each row of each group. A pass that reads it needs one group more.
pub(super) type Pass = unsafe extern "C" fn(usize, usize, usize, usize, usize);

/// Defines a [`Pass`] that interleaves groups of [`WAYS`] rows into the stage, and fills up the last
/// with the last row. Unless `wide`, it drops the second half of each row.
macro_rules! load_pass {
    ($name:ident, $load:literal, wide: $wide:literal) => {
        load_pass!($name, $load, $wide, 0 1 2 3 4 5 6 7);
    };
    ($name:ident, $load:literal, $wide:literal, $($row:literal)+) => {
        #[inline(never)]
        pub(super) unsafe extern "C" fn $name(rows: usize, pitch: usize, count: usize, stage: usize, unit: usize) {
            // SAFETY: loads stop at the last row, and each group is stored to its own vectors. Its last
            // four stores are a round late, so `p1` skips them in the first.
            unsafe {
                asm!(
                    "{{ loop0(2f, {groups}); p1 = cmp.gtu({to}, {to}); {to} = add({to}, #-1024) }}",
                    "2:",
                    $(concat!(
                        "{{ v", $row, " = ", $load, "({from}+#0); p0 = cmp.eq({from}, {last})
                            if (!p0.new) {from} = add({from}, {pitch}) }}"
                    ),)+
                    "{{ v9:8 = vshuff(v4, v0, r7); if (p1) vmem({to}+#{late}) = v20 }}",
                    "{{ v13:12 = vshuff(v6, v2, r7); if (p1) vmem({to}+#{late}+1) = v21 }}",
                    "{{ v11:10 = vshuff(v5, v1, r7); if (p1) vmem({to}+#{late}+2) = v22 }}",
                    "{{ v15:14 = vshuff(v7, v3, r7); if (p1) vmem({to}+#{late}+3) = v23 }}",
                    "{{ v1:0 = vshuff(v12, v8, r7); p1 = cmp.eq({to}, {to}); {to} = add({to}, #1024) }}",
                    ".if {late}",
                    "{{ v3:2 = vshuff(v13, v9, r7) }}",
                    "{{ v5:4 = vshuff(v14, v10, r7) }}",
                    "{{ v7:6 = vshuff(v15, v11, r7) }}",
                    "{{ v17:16 = vshuff(v4, v0, r7); vmem({to}+#0) = v16.new }}",
                    "{{ v19:18 = vshuff(v5, v1, r7); vmem({to}+#1) = v17 }}",
                    "{{ v21:20 = vshuff(v6, v2, r7); vmem({to}+#2) = v18 }}",
                    "{{ v23:22 = vshuff(v7, v3, r7); vmem({to}+#3) = v19 }}:endloop0",
                    ".else",
                    "{{ v5:4 = vshuff(v14, v10, r7) }}",
                    "{{ v21:20 = vshuff(v4, v0, r7) }}",
                    "{{ v23:22 = vshuff(v5, v1, r7) }}:endloop0",
                    ".endif",
                    "{{ vmem({to}+#{late}) = v20 }}",
                    "{{ vmem({to}+#{late}+1) = v21 }}",
                    "{{ vmem({to}+#{late}+2) = v22 }}",
                    "{{ vmem({to}+#{late}+3) = v23 }}",
                    from = inout(reg) rows => _,
                    to = inout(reg) stage => _,
                    pitch = in(reg) pitch,
                    last = in(reg) rows + (count - 1) * pitch,
                    groups = in(reg) (count + WAYS - 1) >> WAYS.ilog2(),
                    late = const if $wide { 4 } else { 0 },
                    in("r7") unit.wrapping_neg(),
                    out("p0") _, out("p1") _,
                    options(nostack),
                );
            }
        }
    };
}

load_pass!(load_aligned_rows, "vmem", wide: true);
load_pass!(load_rows, "vmemu", wide: true);
load_pass!(load_half_rows, "vmemu", wide: false);

/// Defines passes that shuffle groups of the stage's vectors into rows. A group has `loads` vectors,
/// `step` apart, and starts `pitch` after the one before.
///
/// Each entry of the schedule is a packet. `first` makes a pair of `v0` to `v15` from two vectors that
/// were loaded, and `then` shuffles two of those in place. `<-` loads a vector of the next group, and
/// `->` stores the next row, in a packet of its own unless it is aligned.
macro_rules! store_pass {
    ($any:ident $(, $aligned:ident)?: $schedule:tt) => {
        store_pass!(@define $any "}} {{ vmemu" "vmemu" $schedule);
        $(store_pass!(@define $aligned "vmem" "vmem" $schedule);)?
    };
    (@define $name:ident $also_store:literal $store:literal {
        $shuffle:literal, loads: $loads:literal, step: $step:expr, pitch: $pitch:expr;
        first: $($pair:literal $a:literal $b:literal <- $early:literal),+;
        then: $($(($c:literal $d:literal))? $(<- $late:literal)? $(-> $shared:literal)?),+;
        rest: $(-> $row:literal,)* last: -> $last:literal
    }) => {
        #[inline(never)]
        pub(super) unsafe extern "C" fn $name(rows: usize, pitch: usize, count: usize, stage: usize, unit: usize) {
            const GROUP: usize = [$($($shared,)?)+ $($row,)* $last].len();
            // SAFETY: stores stop at the last row, and loads at the group after its own.
            unsafe {
                asm!(
                    "{{ loop0(2f, {groups}) }}",
                    $(concat!("{{ ", store_pass!(@load $early), " }}"),)+
                    $(concat!($("{{ ", store_pass!(@load $late), " }}",)?),)+
                    "2:",
                    $(concat!(
                        "{{ v", $pair, " = ", $shuffle, "(v", $b, ", v", $a, ", r7); ",
                        store_pass!(@load $early), " }}"
                    ),)+
                    $(concat!(
                        "{{ ", $($shuffle, "(v", $d, ", v", $c, ", r7)\n",)?
                        $(store_pass!(@load $late),)?
                        $($also_store, store_pass!(@row $shared),)? " }}"
                    ),)+
                    $(concat!("{{ ", $store, store_pass!(@row $row), " }}"),)*
                    concat!("{{ ", $store, "(r5+#0) = v", $last, "; r5 = add(r5, {pitch}) }}:endloop0"),
                    "3:",
                    from = inout(reg) stage => _,
                    pitch = in(reg) pitch,
                    groups = in(reg) (count + GROUP - 1) >> GROUP.ilog2(),
                    loads = const $loads,
                    step = const $step,
                    onward = const $pitch as isize - ($loads * $step) as isize,
                    inout("r5") rows => _,
                    in("r6") rows + (count - 1) * pitch,
                    in("r7") unit.wrapping_neg(),
                    out("p0") _,
                    options(nostack),
                );
            }
        }
    };
    // Loads go to `v16` and up. The last of a group moves on to the next group.
    (@load $vector:literal) => {
        concat!(
            "v", $vector, " = vmem({from}+#0)
            {from} = add({from}, #{step} + (", $vector, " - 15) / {loads} * ({onward}))"
        )
    };
    (@row $vector:literal) => {
        concat!(
            "(r5+#0) = v", $vector, "; r5 = add(r5, {pitch})
            p0 = cmp.eq(r5, r6); if (p0.new) jump:nt 3f"
        )
    };
}

store_pass!(store_2: {
    "vshuff", loads: 2, step: WAYS * VECTOR, pitch: VECTOR;
    first: "1:0" 16 17 <- 16;
    then: <- 17;
    rest: -> 0, last: -> 1
});

store_pass!(store_4, store_aligned_4: {
    "vshuff", loads: 4, step: WAYS * VECTOR, pitch: VECTOR;
    first: "1:0" 16 18 <- 16, "3:2" 17 19 <- 17;
    then: (0 2) <- 18, (1 3) <- 19;
    rest: -> 0, -> 2, -> 1, last: -> 3
});

store_pass!(store_8, store_aligned_8: {
    "vshuff", loads: 8, step: WAYS * VECTOR, pitch: VECTOR;
    first: "1:0" 16 20 <- 16, "3:2" 17 21 <- 17, "5:4" 18 22 <- 18, "7:6" 19 23 <- 19;
    then: (0 4) <- 20, (2 6) <- 21, (1 5) <- 22, (0 2) <- 23,
        (3 7) -> 0, (4 6) -> 2, (1 3) -> 4, (5 7) -> 6;
    rest: -> 1, -> 3, -> 5, last: -> 7
});

store_pass!(store_16, store_aligned_16: {
    "vshuff", loads: 16, step: WAYS * VECTOR, pitch: VECTOR;
    first: "1:0" 16 24 <- 16, "3:2" 17 25 <- 17, "5:4" 18 26 <- 18, "7:6" 19 27 <- 19,
        "9:8" 20 28 <- 20, "11:10" 21 29 <- 21, "13:12" 22 30 <- 22, "15:14" 23 31 <- 23;
    then: (0 8) <- 24, (2 10) <- 25, (4 12) <- 26, (6 14) <- 27,
        (0 4) <- 28, (2 6) <- 29, (8 12) <- 30, (10 14) <- 31,
        (0 2), (4 6) -> 0, (8 10) -> 2, (12 14) -> 4,
        (1 9) -> 6, (3 11) -> 8, (5 13) -> 10, (7 15) -> 12,
        (1 5) -> 14, (3 7), (9 13), (1 3),
        (11 15) -> 1, (5 7) -> 3, (9 11) -> 5, (13 15) -> 7;
    rest: -> 9, -> 11, -> 13, last: -> 15
});

// These two undo `load_rows` and `load_half_rows`.
store_pass!(store_rows: {
    "vdeal", loads: 8, step: VECTOR, pitch: WAYS * VECTOR;
    first: "1:0" 16 17 <- 16, "3:2" 18 19 <- 17, "5:4" 20 21 <- 18, "7:6" 22 23 <- 19;
    then: (0 2) <- 20, (4 6) <- 21, (1 3) <- 22, (5 7) <- 23, (0 4), (2 6), (1 5), (3 7);
    rest: -> 0, -> 1, -> 2, -> 3, -> 4, -> 5, -> 6, last: -> 7
});

store_pass!(store_half_rows: {
    "vdeal", loads: 4, step: VECTOR, pitch: WAYS * VECTOR;
    first: "1:0" 16 17 <- 16, "3:2" 18 19 <- 17;
    then: (0 2) <- 18, (1 3) <- 19, (0 4), (2 6), (1 5), (3 7);
    rest: -> 0, -> 1, -> 2, -> 3, -> 4, -> 5, -> 6, last: -> 7
});
