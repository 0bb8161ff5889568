fn main() -> std::process::ExitCode {
    warpwave::main()
}
