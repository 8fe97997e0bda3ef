/// A review makes hundreds of small allocations, which glibc's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // mimalloc would otherwise give free pages back only when it is next busy, and so stay as large as the last burst.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    hubgate::main()
}
