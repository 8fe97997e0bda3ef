fn main() -> std::process::ExitCode {
    hubgate::main()
}
