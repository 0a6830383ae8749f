#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    vtcm_fuzz::model_readers(input);
});
