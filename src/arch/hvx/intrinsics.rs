//! The HVX operations that the kernels use, declared as LLVM's own intrinsics.
//!
//! `core::arch` has them too, but under names that differ between versions of Rust. These are the
//! names of Qualcomm's C intrinsics in lower case: the result's type, the instruction, and the
//! operands' types. None touches memory, so each needs only a thread that has HVX.

use core::simd::Simd;

pub(super) type HvxVector = Simd<i32, 32>;
pub(super) type HvxVectorPair = Simd<i32, 64>;

type V = HvxVector;
type W = HvxVectorPair;

macro_rules! intrinsics {
    ($($llvm:literal fn $name:ident($($operand:ty),*) -> $result:ty;)+) => {
        #[expect(improper_ctypes, reason = "LLVM takes the vectors as they are")]
        unsafe extern "unadjusted" {$(
            #[link_name = concat!("llvm.hexagon.V6.", $llvm, ".128B")]
            pub(super) fn $name($(_: $operand),*) -> $result;
        )+}
    };
}

intrinsics! {
    "hi" fn q6_v_hi_w(W) -> V;
    "lo" fn q6_v_lo_w(W) -> V;
    "valignb" fn q6_v_valign_vvr(V, V, i32) -> V;
    "vdelta" fn q6_v_vdelta_vv(V, V) -> V;
    "vlalignb" fn q6_v_vlalign_vvr(V, V, i32) -> V;
    "vnot" fn q6_v_vnot_v(V) -> V;
    "vrdelta" fn q6_v_vrdelta_vv(V, V) -> V;
    "lvsplatw" fn q6_v_vsplat_r(i32) -> V;
    "vd0" fn q6_v_vzero() -> V;
    "vaddb" fn q6_vb_vadd_vbvb(V, V) -> V;
    "vlutvvb.oracc" fn q6_vb_vlut32or_vbvbvbr(V, V, V, i32) -> V;
    "vpackhb.sat" fn q6_vb_vpack_vhvh_sat(V, V) -> V;
    "vshuffb" fn q6_vb_vshuff_vb(V) -> V;
    "vshuffeb" fn q6_vb_vshuffe_vbvb(V, V) -> V;
    "vsubb" fn q6_vb_vsub_vbvb(V, V) -> V;
    "vaddh" fn q6_vh_vadd_vhvh(V, V) -> V;
    "vaslh" fn q6_vh_vasl_vhr(V, i32) -> V;
    "vaslhv" fn q6_vh_vasl_vhvh(V, V) -> V;
    "vasrh" fn q6_vh_vasr_vhr(V, i32) -> V;
    "vasrwh" fn q6_vh_vasr_vwvwr(V, V, i32) -> V;
    "vdealh" fn q6_vh_vdeal_vh(V) -> V;
    "vlsrhv" fn q6_vh_vlsr_vhvh(V, V) -> V;
    "vmpyhss" fn q6_vh_vmpy_vhrh_s1_sat(V, i32) -> V;
    "vmpyihb" fn q6_vh_vmpyi_vhrb(V, i32) -> V;
    "vmpyihb.acc" fn q6_vh_vmpyiacc_vhvhrb(V, V, i32) -> V;
    "vmpyih.acc" fn q6_vh_vmpyiacc_vhvhvh(V, V, V) -> V;
    "vpackwh.sat" fn q6_vh_vpack_vwvw_sat(V, V) -> V;
    "vpackoh" fn q6_vh_vpacko_vwvw(V, V) -> V;
    "vshuffh" fn q6_vh_vshuff_vh(V) -> V;
    "vshufeh" fn q6_vh_vshuffe_vhvh(V, V) -> V;
    "vshufoh" fn q6_vh_vshuffo_vhvh(V, V) -> V;
    "vsubh" fn q6_vh_vsub_vhvh(V, V) -> V;
    "vminub" fn q6_vub_vmin_vubvub(V, V) -> V;
    "vpackhub.sat" fn q6_vub_vpack_vhvh_sat(V, V) -> V;
    "vsathub" fn q6_vub_vsat_vhvh(V, V) -> V;
    "vsububsat" fn q6_vub_vsub_vubvub_sat(V, V) -> V;
    "vcl0h" fn q6_vuh_vcl0_vuh(V) -> V;
    "vlsrh" fn q6_vuh_vlsr_vuhr(V, i32) -> V;
    "vminuh" fn q6_vuh_vmin_vuhvuh(V, V) -> V;
    "vsubuhsat" fn q6_vuh_vsub_vuhvuh_sat(V, V) -> V;
    "vpackwuh.sat" fn q6_vuh_vpack_vwvw_sat(V, V) -> V;
    "vcl0w" fn q6_vuw_vcl0_vuw(V) -> V;
    "vlsrw" fn q6_vuw_vlsr_vuwr(V, i32) -> V;
    "vabsw" fn q6_vw_vabs_vw(V) -> V;
    "vaslw" fn q6_vw_vasl_vwr(V, i32) -> V;
    "vaslwv" fn q6_vw_vasl_vwvw(V, V) -> V;
    "vasrw" fn q6_vw_vasr_vwr(V, i32) -> V;
    "vlsrwv" fn q6_vw_vlsr_vwvw(V, V) -> V;
    "vmaxw" fn q6_vw_vmax_vwvw(V, V) -> V;
    "vminw" fn q6_vw_vmin_vwvw(V, V) -> V;
    "vdealvdd" fn q6_w_vdeal_vvr(V, V, i32) -> W;
    "vshuffvdd" fn q6_w_vshuff_vvr(V, V, i32) -> W;
    "vaddubh" fn q6_wh_vadd_vubvub(V, V) -> W;
    "vunpackb" fn q6_wh_vunpack_vb(V) -> W;
    "vunpackub" fn q6_wuh_vunpack_vub(V) -> W;
    "vunpackuh" fn q6_wuw_vunpack_vuh(V) -> W;
    "vunpackh" fn q6_ww_vunpack_vh(V) -> W;
}

/// LLVM can simplify an operator, where an intrinsic would hide it.
macro_rules! operators {
    ($($name:ident: $operator:tt,)+) => {$(
        #[inline(always)]
        pub(super) unsafe fn $name(left: V, right: V) -> V {
            left $operator right
        }
    )+};
}

operators! {
    q6_v_vand_vv: &,
    q6_v_vor_vv: |,
    q6_v_vxor_vv: ^,
    q6_vw_vadd_vwvw: +,
    q6_vw_vsub_vwvw: -,
}
