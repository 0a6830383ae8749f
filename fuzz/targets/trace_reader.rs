#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| _ = vtcm_fuzz::trace_reader(input));
