#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| _ = hubgate::fuzz::kubeconfig(input));
